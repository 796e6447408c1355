// Refuses a request's trailers under an upload quota. They come after the last byte that it counts,
// and could carry as much as a head.
#include <algorithm>

#include "config/quota.hpp"
#include "filters/filter.hpp"
#include "filters/host_scope.hpp"

namespace postern {
namespace {

class QuotaTrailersFactory final : public FilterFactory {
  bool has_part(const Context& context) const override {
    const auto may_apply = [&](const auto& quota) {
      return quota->unit == Quota::Unit::upload && may_cover(quota->hosts, context);
    };
    return std::ranges::any_of(context.snapshot.settings.quotas, may_apply) ||
           std::ranges::any_of(context.workload.quotas, may_apply);
  }

  std::optional<Refusal> check_request_trailers(const Headers& trailers) const override {
    if (trailers.empty()) return std::nullopt;
    return Refusal{Reason::malformed_request,
                   "an upload quota applies, and cannot count trailers; send them as headers"};
  }
};

}  // namespace

const FilterFactory& quota_trailers_filter() {
  static const QuotaTrailersFactory factory;
  return factory;
}

}  // namespace postern
