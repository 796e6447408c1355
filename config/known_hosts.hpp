// Who can see what is sent to a host: what config/hosts/ knows, and `one_party_hosts`.
#pragma once

#include <cstdint>
#include <string_view>

#include "config/field.hpp"
#include "config/snapshot.hpp"

namespace postern {

enum class HostUse : std::uint8_t {
  unknown,
  shared,     // It serves strangers' accounts.
  downloads,  // Only its operator sees a read.
};

// Throws std::runtime_error if a file that is built in has a mistake.
HostUse use_of_host(std::string_view host);

// No server acts on the key, so loading only checks it, and a report reads it from the file's text.
void check_one_party_hosts(const Field& field, Settings& settings);
Matcher one_party_hosts(const Snapshot& snapshot);

}  // namespace postern
