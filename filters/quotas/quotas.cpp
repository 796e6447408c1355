// Holds a workload to its quotas of requests and uploaded bytes.
#include <algorithm>

#include <fmt/core.h>

#include "filters/filter.hpp"
#include "filters/host_scope.hpp"
#include "filters/quotas/tally.hpp"

namespace postern {
namespace {

// No byte passes before it is paid for.
class Metered final : public Body {
 public:
  Metered(Body& source, QuotaTally& tally) : source_(source), tally_(tally) {}

  Result<Piece> take() override {
    std::string_view bytes = held_;
    if (!is_holding_) {
      held_ = std::string();
      auto piece = source_.take();
      if (!piece || !piece->has_bytes()) return piece;
      bytes = piece->bytes;
      total_ += bytes.size();
    }
    const auto is_paid = tally_.pay_up_to(total_);
    if (!is_paid) return is_paid.error();
    if (!*is_paid && !is_holding_) held_ = bytes;
    is_holding_ = !*is_paid;
    return is_holding_ ? Piece::none_yet() : Piece::of(bytes);
  }

 private:
  Body& source_;
  QuotaTally& tally_;
  std::uint64_t total_ = 0;
  std::string held_;
  bool is_holding_ = false;
};

class QuotaFilter final : public Filter {
  CommitStep commit(const Call& call) override {
    if (!tally_) tally_.emplace(call);
    return tally_->open();
  }

  Step prepare(const Call& call, Attempt& attempt) override {
    // A tunnel may be dialled ahead, and dropped when the client turns out to speak HTTP.
    if (call.kind != FlowKind::tunnel) tally_->count_request();
    if (tally_->counts_bytes()) attempt.body().add<Metered>(*tally_);
    return Continue{};
  }

  ResponseStep on_response(const Call& /*call*/, Attempt& /*attempt*/, Response& /*response*/,
                           BodyPipe& /*body*/) override {
    tally_->count_request();
    return Continue{};
  }

  std::optional<QuotaTally> tally_;
};

class Factory final : public FilterFactory {
  bool has_part(const Context& context) const override {
    const auto may_apply = [&](const auto& quota) { return may_cover(quota->hosts, context); };
    return std::ranges::any_of(context.snapshot.settings.quotas, may_apply) ||
           std::ranges::any_of(context.workload.quotas, may_apply);
  }

  std::unique_ptr<Filter> make(const Call& /*call*/) const override {
    return std::make_unique<QuotaFilter>();
  }
  std::unique_ptr<Filter> make_for_tunnel(const Call& call) const override { return make(call); }

  // A running flow is counted by the quotas that it began with, and must not outlast a stricter
  // one.
  std::optional<Refusal> check_revoked(const Call& running, const Call& newer,
                                       const Destination* /*destination*/) const override {
    if (!is_unbounded(running)) return std::nullopt;
    const auto in_force = quotas_for(running);
    for (const Quota* quota : quotas_for(newer)) {
      const auto is_as_strict = [&](const Quota* old) {
        return old->key == quota->key && old->is_for_each_source == quota->is_for_each_source &&
               old->limit <= quota->limit;
      };
      if (quota->unit != Quota::Unit::upload || std::ranges::any_of(in_force, is_as_strict))
        continue;
      Refusal refusal{Reason::rate_limited,
                      fmt::format("a new quota of {} applies; connect again", quota->summary)};
      refusal.retry_after = 1;
      return refusal;
    }
    return std::nullopt;
  }
};

}  // namespace

const FilterFactory& quotas_filter() {
  static const Factory factory;
  return factory;
}

}  // namespace postern
