// A Murmur manifest's model endpoint, as a route.
#pragma once

#include "config/field.hpp"
#include "config/settings.hpp"

namespace postern {

struct CapsuleRoute {
  Authority endpoint;
  std::string key_variable;  // Empty if the key comes from none.
};

// Also gives the sandbox the variables that lead an SDK to the route. Nothing if there is none.
std::optional<CapsuleRoute> read_capsule_inference(const Field& manifest, Settings& settings,
                                                   Diagnostics& diagnostics);

// Whether any `api_key` in it is the key itself, and not a variable's name.
bool holds_literal_key(const Field& manifest);

inline bool is_loopback_host(std::string_view host) {
  return host == "localhost" || host == "::1" ||
         (host.starts_with("127.") && IpAddress::parse(host));
}

}  // namespace postern
