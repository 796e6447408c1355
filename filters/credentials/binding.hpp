// Whether a credential may go where a request is going.
#pragma once

#include <optional>

#include "config/credential.hpp"
#include "filters/call.hpp"

namespace postern {

using Grant = Grants::value_type;

enum class Reach : std::uint8_t {
  other_host,
  other_path,
  needs_tls,
  here,
};

Reach reach_of(const Grant& grant, const Call& call);

// Why the call may not use the credential that its workload knows by this name.
std::optional<Refusal> check_use(const Call& call, std::string_view name);

// Whether what cannot be read may pass although a credential is bound there.
bool allows_uninspected(const Admission& admission);
// For bytes that are relayed unread, in which nothing could be masked or kept exclusive.
std::optional<Refusal> check_uninspected(const Workload& workload, const Admission& admission);

}  // namespace postern
