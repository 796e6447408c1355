// What a ceiling says of a request that postern itself addresses, as to a model's backend.
#pragma once

#include "filters/call.hpp"

namespace postern {

struct BackendRequest {
  const Authority& authority;
  bool secure;
  std::string_view method;
  std::string_view target;
};

// No policy can list the machine's loopback, so a backend there always passes.
bool is_on_loopback(const Authority& backend);

// Whether an entry that tolerates these taints allows it.
bool is_under_ceiling(const Policy& ceiling, const Caller& caller, const BackendRequest& request,
                      const TaintSet& taints = {});

}  // namespace postern
