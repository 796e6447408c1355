// Which calls the `hosts` of a quota or an authorizer take in.
#pragma once

#include <algorithm>

#include "config/host_scope.hpp"
#include "filters/call.hpp"

namespace postern {

// Before the route is known. A filter that serves the host may send the call anywhere.
inline bool may_cover(const HostScope& scope, const Context& context) {
  return context.served_by != nullptr || scope.covers(context.admission.authority.host);
}

// Once the call is authorized: by the host that it names, or any that it may be sent to.
inline bool covers(const HostScope& scope, const Call& call) {
  return scope.covers(call.admission.authority.host) ||
         std::ranges::any_of(call.route.destinations, [&](const Destination& destination) {
           return scope.covers(destination.authority.host);
         });
}

}  // namespace postern
