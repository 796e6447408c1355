#include "filters/inference/failover.hpp"

#include <algorithm>
#include <ctime>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/credentials/secrets.hpp"

namespace postern::inference {
namespace {

using namespace std::chrono;

constexpr Duration max_cooldown = hours(1);

// A reload that points a route elsewhere gives it a fresh start.
std::string key_of(const Route& route) {
  return fmt::format("{} {} ", route.name, route.backend.authority.text());
}

std::string key_of(const Route& route, std::string_view model) {
  return key_of(route).append("/").append(route.model_for(model));
}

std::optional<Duration> count_of(std::string_view number, Duration unit) {
  const auto whole = parse_unsigned(cut(number, '.').first);
  if (!whole) return std::nullopt;
  return unit * static_cast<std::int64_t>(std::min<std::uint64_t>(*whole, UINT32_MAX));
}

// RFC 9110, section 10.2.3. The SDKs go by the finer field where both are given, and their next try
// must not be found early.
std::optional<Duration> retry_after(const Headers& headers) {
  if (const auto wait = count_of(headers.get("retry-after-ms").value_or(""), milliseconds(1)))
    return wait;
  const std::string value(headers.get("retry-after").value_or(""));
  if (const auto wait = count_of(value, seconds(1))) return wait;
  std::tm date{};
  if (strptime(value.c_str(), "%a, %d %b %Y %H:%M:%S GMT", &date) == nullptr) return std::nullopt;
  return seconds(timegm(&date) - std::time(nullptr));
}

}  // namespace

void skip_expired(Routes& routes, Secrets& secrets) {
  if (routes.size() == 1) return;
  Routes usable = routes;
  std::erase_if(usable, [&](const Route* route) {
    return route->key && secrets.read(*route->key).state == Secrets::State::expired;
  });
  if (!usable.empty()) routes = std::move(usable);
}

std::optional<Duration> order_by_health(Routes& routes, std::string_view model,
                                        Cooldowns& cooldowns) {
  Routes ready;
  Routes last_resorts;
  Duration soonest = max_cooldown;
  for (const Route* route : routes) {
    auto cooldown = cooldowns.find(key_of(*route, model));
    if (!cooldown) cooldown = cooldowns.find(key_of(*route));
    if (cooldown && cooldown->was_asked_for) {
      soonest = std::min(soonest, cooldown->left);
    } else {
      (cooldown ? last_resorts : ready).push_back(route);
    }
  }
  ready.insert(ready.end(), last_resorts.begin(), last_resorts.end());
  if (ready.empty()) return soonest;
  routes = std::move(ready);
  return std::nullopt;
}

void cool_down_route(const Route& route, Duration cooldown, Cooldowns& cooldowns) {
  cooldowns.begin(key_of(route), {cooldown, false});
}

void cool_down_model(const Route& route, std::string_view model, const Response& response,
                     Duration cooldown, Cooldowns& cooldowns) {
  const auto asked = retry_after(response.headers);
  cooldowns.begin(key_of(route, model),
                  {std::min(asked.value_or(cooldown), max_cooldown), asked.has_value()});
}

}  // namespace postern::inference
