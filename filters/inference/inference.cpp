// Sends a model call to the backends that the operator has chosen, and counts what it costs.
#include <algorithm>

#include <fmt/core.h>

#include "filters/inference/model_call.hpp"

namespace postern {
namespace inference {
namespace {

class Factory final : public FilterFactory {
  bool has_part(const Context& context) const override { return context.served_by == this; }

  std::shared_ptr<const Policy> gate(const Snapshot& snapshot) const override {
    return snapshot.settings.inference ? snapshot.settings.inference->gate : nullptr;
  }

  // On a provider's own host, what is no model call is left to the policy.
  bool serves(const Snapshot& snapshot, const Authority& authority,
              const Request* request) const override {
    const auto& settings = snapshot.settings.inference;
    return settings && settings->takes_over(authority) &&
           (request == nullptr || is_for_routes(*request, authority.host));
  }

  std::unique_ptr<Filter> make(const Call& call) const override {
    return std::make_unique<Inference>(*call.snapshot.settings.inference);
  }

  std::optional<Refusal> check_revoked(const Call& running, const Call& newer,
                                       const Destination* destination) const override {
    if ((running.served_by == this) != (newer.served_by == this))
      return not_allowed("inference.hosts has changed for this host");
    if (running.served_by != this || destination == nullptr) return std::nullopt;
    if (std::ranges::count(newer.route.destinations, destination->authority,
                           &Destination::authority) > 0)
      return std::nullopt;
    if (const auto held = HeldTaints::binding(newer); !held.names().empty()) {
      return held.refusal(fmt::format("send this call again: the route '{}' was chosen before",
                                      running.info.text_of("route")),
                          held.names());
    }
    return not_allowed(
        fmt::format("the route '{}' no longer serves this call", running.info.text_of("route")));
  }
};

}  // namespace
}  // namespace inference

const FilterFactory& inference_filter() {
  static const inference::Factory factory;
  return factory;
}

}  // namespace postern
