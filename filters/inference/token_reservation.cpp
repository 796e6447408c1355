#include "filters/inference/token_reservation.hpp"

#include <algorithm>
#include <utility>

namespace postern::inference {
namespace {

using namespace std::chrono;

constexpr Metric inference_tokens{
    "postern_inference_tokens_total",
    "Tokens of model calls, as the backend counted them or else estimated."};
constexpr seconds reserve_timeout{60};
// Set aside for a call that names no limit of its own.
constexpr std::uint64_t usual_output_tokens = 4096;
// A model may reason, or write a plain reply, without sending a byte.
constexpr milliseconds time_per_unseen_token{50};

}  // namespace

class TokenReservation::StartClock final : public Body {
 public:
  StartClock(Body& source, TokenReservation& tokens) : source_(source), tokens_(tokens) {}

  Result<Piece> take() override {
    if (!std::exchange(has_begun_, true)) tokens_.started_ = steady_clock::now();
    return source_.take();
  }

 private:
  Body& source_;
  TokenReservation& tokens_;
  bool has_begun_ = false;
};

class TokenReservation::Metered final : public Body {
 public:
  Metered(Body& source, TokenReservation& tokens, Meter& meter, OnResponseId on_id)
      : source_(source), tokens_(tokens), meter_(meter), on_id_(std::move(on_id)) {}

  Result<Piece> take() override {
    auto piece = source_.take();
    if (!piece) return piece;
    if (piece->has_bytes()) meter_.read(piece->bytes);
    if (on_id_ && !meter_.response_id().empty()) std::exchange(on_id_, {})(meter_.response_id());
    if (piece->is_end()) {
      meter_.finish();
      // The SDKs take a clean end for a whole answer, and a backend's close can look like one.
      if (meter_.is_unfinished())
        return Refusal{Reason::upstream_reset, "the backend's reply stopped before its end"};
    }
    // Before the client has the last event, or its next call could overtake the charge.
    if (piece->is_end() || meter_.is_done()) tokens_.settle(true);
    return piece;
  }

 private:
  Body& source_;
  TokenReservation& tokens_;
  Meter& meter_;
  OnResponseId on_id_;
};

TokenReservation::TokenReservation(const Call& call, const Prompt& prompt, bool generates)
    : call_(call),
      estimated_input_(prompt.estimated_tokens),
      max_output_(generates ? prompt.max_output_tokens : 0) {}

Wait TokenReservation::reserve(const Budget& budget) {
  reservation_ = std::make_shared<Budgets::Reservation>(Budgets::Reservation{
      call_.state->account, budget, estimated_input_, max_output_.value_or(usual_output_tokens)});
  const auto reserved = make_future<Done>();
  budgets_ = call_.state->parts.budgets;
  budgets_->reserve(reservation_, [reserved] { reserved->set({}); });
  return {reserved, reserve_timeout, {Reason::overloaded, "the budget cannot be saved in time"}};
}

std::optional<Budgets::Shortage> TokenReservation::shortage() const {
  return reservation_ ? reservation_->shortage : std::nullopt;
}

void TokenReservation::watch(BodyPipe& request_body) {
  // An attempt that is repeated without having failed was not processed.
  waive();
  request_body.add<StartClock>(*this);
}

void TokenReservation::meter(const Response& response, BodyPipe& body, OnResponseId on_id) {
  if (!started_) started_ = steady_clock::now();
  body.add<Metered>(*this, meter_.emplace(response.headers), std::move(on_id));
}

Tokens TokenReservation::count(bool is_complete, steady_clock::duration elapsed) const {
  const Usage usage = meter_ ? meter_->usage() : Usage{};
  const std::uint64_t guessed = max_output_ == 0 ? 0 : usage.uncounted_output;
  Tokens tokens{.input = usage.input > 0 ? usage.input : estimated_input_,
                .output = usage.output + guessed,
                .is_estimate = !is_complete || usage.input == 0 || guessed > 0,
                .cached = usage.cached};
  if (!is_complete) {
    const auto by_time = static_cast<std::uint64_t>(elapsed / time_per_unseen_token);
    tokens.output = std::max(tokens.output, std::min(by_time, max_output_.value_or(by_time)));
  }
  return tokens;
}

void TokenReservation::add_attempt(bool is_complete) {
  const auto started = std::exchange(started_, std::nullopt);
  if (!started) return;
  const Tokens tokens = count(is_complete, steady_clock::now() - *started);
  spent_.input += tokens.input;
  spent_.output += tokens.output;
  spent_.cached += tokens.cached;
  spent_.is_estimate |= tokens.is_estimate;
  StreamInfo& info = call_.info;
  info.set_field("input_tokens", spent_.input);
  if (spent_.cached > 0) info.set_field("cached_tokens", spent_.cached);
  info.set_field("output_tokens", spent_.output);
  info.set_field("tokens_estimated", spent_.is_estimate);
  for (const auto& [direction, amount] :
       {std::pair("input", tokens.input), std::pair("output", tokens.output)}) {
    info.increments.push_back({&inference_tokens,
                               {{"route", std::string(info.text_of("route"))},
                                {"direction", direction},
                                {"model", std::string(info.text_of("model")), true}},
                               amount});
  }
}

void TokenReservation::settle(bool is_complete) {
  add_attempt(is_complete);
  if (Budgets* budgets = std::exchange(budgets_, nullptr))
    budgets->settle(reservation_, spent_.input + spent_.output);
}

}  // namespace postern::inference
