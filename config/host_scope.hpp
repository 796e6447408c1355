// The `hosts` of a quota or an authorizer.
#pragma once

#include <string>

#include "config/field.hpp"

namespace postern {

struct HostScope {
  Matcher hosts;  // Empty for every host.

  bool covers(std::string_view host) const { return hosts.any.empty() || hosts.matches(host); }
  // The same for the same patterns, in whichever order. Empty for every host.
  std::string text() const;
};

// Patterns are those of an endpoint's `host`.
HostScope read_host_scope(const Field& field);

}  // namespace postern
