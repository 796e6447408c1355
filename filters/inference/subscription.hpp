// Routes that are paid for by a person's subscription, and not by an API key.
#pragma once

#include "filters/call.hpp"
#include "filters/inference/failover.hpp"

namespace postern::inference {

// A client that presents a route's placeholder has chosen who pays. So the call does not go, or
// fail over, from a subscription to another account at that provider, nor the other way.
void keep_chosen_account(Routes& routes, const Call& call);

// Authenticates as the provider's own agent would. False, with no change, for an API key.
bool add_subscription(Request& head, const Route& route, std::string_view token, const Call& call);

}  // namespace postern::inference
