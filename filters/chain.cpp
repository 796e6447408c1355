#include "filters/chain.hpp"

#include <algorithm>

#include "filters/credentials/credentials.hpp"
#include "filters/git/git.hpp"
#include "filters/graphql/graphql.hpp"
#include "filters/inference/inference.hpp"
#include "filters/jsonrpc/jsonrpc.hpp"
#include "filters/learn/learn.hpp"
#include "filters/masking/masking.hpp"
#include "filters/mcp/mcp.hpp"
#include "filters/normalise/normalise.hpp"
#include "filters/redact/redact.hpp"
#include "filters/refusal_reply.hpp"
#include "filters/rest/rest.hpp"
#include "filters/websocket/websocket.hpp"

namespace postern {
namespace {

// Every hook runs in this order: all of `decide`, then all of `prepare` for each attempt, then all
// of `on_response`.
constexpr auto order = std::to_array<MakeFilter>({
    // One reading of the host and path, for everything below.
    make_normalise_filter,
    make_learn_filter,
    // Authorise.
    make_git_filter,
    make_rest_filter,
    make_websocket_filter,
    make_graphql_filter,
    make_jsonrpc_filter,
    make_mcp_filter,
    // If this changes the body, everything above decides again.
    make_redact_filter,
    // After an upgrade, turns frames into messages for every filter that reads them.
    make_frames_filter,
    // Route. A model call is rebuilt here, so nothing above may prepare one.
    make_inference_filter,
    // Only what is allowed gets a secret, and a signature covers every change above.
    make_credentials_filter,
    // Last, so that it sees the response as the workload will.
    make_masking_filter,
});

// Whether the message goes on, once the step has been applied to it.
bool survives(Message& message, MessageStep& step) {
  if (auto* replace = std::get_if<Replace>(&step)) message.text = std::move(replace->text);
  if (const auto* answer = std::get_if<TextReply>(&step)) message.info.set_refusal(answer->why);
  if (const auto* close = std::get_if<Close>(&step)) message.info.set_refusal(close->why);
  return continues(step) || std::holds_alternative<Replace>(step);
}

}  // namespace

Step Chain::decide() {
  while (decided_ < filters_.size() || made_ < order.size()) {
    if (decided_ == filters_.size()) {
      if (auto filter = order[made_++](call_)) filters_.push_back(std::move(filter));
      continue;
    }
    const bool was_redacted = call_.body_is_redacted;
    Step step = filters_[decided_]->decide(call_);
    if (!continues(step)) return step;
    ++decided_;
    if (call_.body_is_redacted == was_redacted) continue;
    filters_.clear();
    made_ = decided_ = 0;
    call_.info.operation.clear();
  }
  call_.info.decision = call_.info.refusal ? Decision::audit : Decision::allow;
  return Continue{};
}

Step Chain::prepare(Attempt& attempt) {
  for (; prepared_ < filters_.size(); ++prepared_) {
    Step step = filters_[prepared_]->prepare(call_, attempt);
    if (!continues(step)) return step;
  }
  prepared_ = 0;
  return Continue{};
}

void Chain::on_failure(const Attempt& attempt, const Refusal& failure) {
  for (const auto& filter : filters_) filter->on_failure(call_, attempt, failure);
}

ResponseStep Chain::on_response(Attempt& attempt, Response& response, BodyPipe& body) {
  for (const auto& filter : filters_) {
    ResponseStep step = filter->on_response(call_, attempt, response, body);
    if (!std::holds_alternative<Continue>(step)) return step;
  }
  return Continue{};
}

void Chain::on_response_trailers(Headers& trailers) {
  for (const auto& filter : filters_) filter->on_response_trailers(trailers);
}

Reply Chain::format_error(const Refusal& refusal) {
  for (const auto& filter : filters_) {
    if (auto reply = filter->format_error(call_, refusal))
      return with_reason(std::move(*reply), refusal);
  }
  return refusal_reply(call_.request, refusal, call_.info.policy(), call_.id);
}

bool Chain::reads_messages() const {
  return std::any_of(filters_.begin(), filters_.end(),
                     [&](const auto& filter) { return filter->reads_messages(call_); });
}

MessageStep Chain::authorize_message(Message& message) {
  if (newer_ != nullptr) return newer_->authorize_message(message);
  for (std::size_t index = 0; index < filters_.size(); ++index) {
    MessageStep step = filters_[index]->authorize_message(call_, message);
    if (!survives(message, step)) return step;
    if (continues(step)) continue;
    for (std::size_t earlier = 0; earlier < index; ++earlier) {
      step = filters_[earlier]->authorize_message(call_, message);
      if (!survives(message, step)) return step;
    }
  }
  message.info.decision = message.info.refusal ? Decision::audit : Decision::allow;
  return Continue{};
}

MessageStep Chain::prepare_message(Message& message) {
  for (const auto& filter : filters_) {
    MessageStep step = filter->prepare_message(call_, message);
    if (!survives(message, step)) return step;
  }
  return Continue{};
}

bool Chain::close_gracefully(const Refusal& why) {
  return std::any_of(filters_.begin(), filters_.end(),
                     [&](const auto& filter) { return filter->close_gracefully(call_, why); });
}

}  // namespace postern
