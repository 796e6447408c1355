// The order in which routes are tried, and what a failure does to it.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "filters/http/message.hpp"
#include "filters/inference/state.hpp"
#include "filters/services.hpp"

namespace postern::inference {

using Routes = std::vector<const Route*>;

// Drops the routes whose key has expired, unless that would leave none.
void skip_expired(Routes& routes, Secrets& secrets);

// Moves resting routes to the end, and drops those that asked for their rest. If that would leave
// none, it changes nothing and says how long until there is one.
std::optional<Duration> order_by_health(Routes& routes, std::string_view model,
                                        Cooldowns& cooldowns);

// It could not be reached, whatever the model.
void cool_down_route(const Route& route, Duration cooldown, Cooldowns& cooldowns);
// It answered 429 or 5xx. Providers limit and lose models one by one, so the others go on.
void cool_down_model(const Route& route, std::string_view model, const Response& response,
                     Duration cooldown, Cooldowns& cooldowns);

}  // namespace postern::inference
