#include "filters/chain.hpp"

#include <algorithm>
#include <memory>
#include <numeric>

#include <fmt/core.h>

namespace postern {
namespace {

constexpr std::array response_stages{ResponseStage::before_masking, ResponseStage::masking,
                                     ResponseStage::after_masking};

// Without the answers that the chain has applied itself, which become Continue.
template <class... Extra>
Step narrowed(StepWith<Extra...> step) {
  return std::visit(
      []<class Answer>(Answer& answer) -> Step {
        if constexpr ((std::is_same_v<Answer, Extra> || ...)) {
          return Continue{};
        } else {
          return std::move(answer);
        }
      },
      step);
}

Call call_of(const ConnectionAdmission& admission, const CallParts& parts, MessageGate& messages) {
  return {admission.context(),
          admission,
          parts.services,
          parts.exchange,
          messages,
          parts.id,
          parts.kind,
          parts.request,
          {},
          {},
          parts.body,
          {.destinations = {&admission.destination, 1}},
          parts.info};
}

}  // namespace

Chain::Chain(const ConnectionAdmission& admission, const CallParts& parts, MessageGate& messages)
    : admission_(admission),
      request_(&parts.request),
      body_(&parts.body),
      call_(call_of(admission, parts, messages)) {}

// The call keeps its address, which filters may have noted.
void Chain::rebind(const CallParts& parts, MessageGate& messages) {
  Call rebound = call_of(admission_, parts, messages);
  rebound.target = std::move(call_.target);
  rebound.selection = std::move(call_.selection);
  rebound.route = call_.route;
  std::destroy_at(&call_);
  std::construct_at(&call_, std::move(rebound));
  request_ = &parts.request;
  body_ = &parts.body;
}

// False once every factory has been asked.
bool Chain::add_next_filter() {
  while (made_ < admission_.chain.size()) {
    const std::size_t index = made_++;
    const FilterFactory& factory = *admission_.chain[index];
    if (const auto kept = std::ranges::find(rewriters_, index, &Link::factory);
        kept != rewriters_.end()) {
      links_.push_back({std::move(kept->filter), index, kept->stage});
      ++authorized_;
    } else if (auto filter = call_.kind == FlowKind::tunnel ? factory.make_for_tunnel(call_)
                                                            : factory.make(call_)) {
      links_.push_back({std::move(filter), index, factory.response_stage()});
      return true;
    }
  }
  return false;
}

// Each filter can rewrite once, so this ends.
void Chain::apply(Rewrite rewrite) {
  rewriters_.push_back({nullptr, links_[authorized_].factory, links_[authorized_].stage});
  for (Link& link : links_) {
    const auto kept = std::ranges::find(rewriters_, link.factory, &Link::factory);
    if (kept != rewriters_.end()) kept->filter = std::move(link.filter);
  }
  links_.clear();
  normalised_ = made_ = authorized_ = 0;
  *request_ = std::move(rewrite.head);
  *body_ = {std::move(rewrite.body), true, true};
  request_->set_body_length(body_->bytes.size());
  call_.info.operation.clear();
  apply(Reroute{{.destinations = {&admission_.destination, 1}}});
}

void Chain::apply(const Reroute& reroute) {
  call_.route = reroute.route;
  order_.resize(call_.route.destinations.size());
  std::iota(order_.begin(), order_.end(), 0);
}

Step Chain::check_tunnel() {
  if (std::exchange(normalised_, 1) != 0) return Continue{};
  const Admission& admission = call_.admission;
  call_.info.verdict = {Verdict::Kind::allowed, admission.endpoints.front()};
  if (!admission.takes_any_bytes()) {
    return malformed(
        fmt::format("{} is inspected, and these bytes are not HTTP", admission.authority.text()));
  }
  for (const FilterFactory* filter : admission_.chain) {
    if (auto refusal = filter->check_tunnel(call_)) return std::move(*refusal);
  }
  return Continue{};
}

Step Chain::normalise() {
  if (call_.kind == FlowKind::tunnel) return check_tunnel();
  const CallDraft draft{call_, *request_, call_.target, call_.selection};
  for (; normalised_ < admission_.chain.size(); ++normalised_) {
    if (Step step = admission_.chain[normalised_]->normalise(draft); !continues(step)) return step;
  }
  return Continue{};
}

Step Chain::authorize() {
  while (true) {
    if (Step step = normalise(); !continues(step)) return step;
    if (authorized_ == links_.size() && !add_next_filter()) return Continue{};
    AuthorizeStep answer = links_[authorized_].filter->authorize(call_);
    if (auto* rewrite = std::get_if<Rewrite>(&answer)) {
      apply(std::move(*rewrite));
      continue;
    }
    if (const auto* reroute = std::get_if<Reroute>(&answer)) apply(*reroute);
    if (Step step = narrowed(std::move(answer)); !continues(step)) return step;
    ++authorized_;
  }
}

ParsedOperation Chain::describe() const {
  ParsedOperation operation;
  for (const Link& link : links_) link.filter->describe(call_, operation);
  return operation;
}

Step Chain::commit() {
  for (; committed_ < links_.size() && !call_.info.awaits_review(); ++committed_) {
    CommitStep answer = links_[committed_].filter->commit(call_);
    if (const auto* order = std::get_if<TryInOrder>(&answer))
      order_.assign(order->indexes.begin(), order->indexes.end());
    if (Step step = narrowed(std::move(answer)); !continues(step)) return step;
  }
  return Continue{};
}

Step Chain::prepare(Attempt& attempt) {
  for (; prepared_ < links_.size(); ++prepared_) {
    if (Step step = links_[prepared_].filter->prepare(call_, attempt); !continues(step))
      return step;
  }
  prepared_ = 0;
  return Continue{};
}

void Chain::on_failure(const Attempt& attempt, const Refusal& failure) {
  responded_ = 0;
  for (const Link& link : links_) link.filter->on_failure(call_, attempt, failure);
}

ResponseStep Chain::on_response(Attempt& attempt, Response& response, BodyPipe& body) {
  ResponseStep step;
  for (; continues(step) && responded_ < response_stages.size() * links_.size(); ++responded_) {
    const Link& link = links_[responded_ % links_.size()];
    if (link.stage != response_stages[responded_ / links_.size()]) continue;
    step = link.filter->on_response(call_, attempt, response, body);
    if (std::holds_alternative<Wait>(step)) return step;
  }
  responded_ = 0;
  return step;
}

void Chain::on_response_trailers(Headers& trailers) {
  for (const ResponseStage stage : response_stages) {
    for (const Link& link : links_) {
      if (link.stage == stage) link.filter->on_response_trailers(trailers);
    }
  }
}

std::optional<Reply> Chain::format_error(const Refusal& refusal) {
  for (const Link& link : links_) {
    if (auto reply = link.filter->format_error(call_, refusal)) return reply;
  }
  return std::nullopt;
}

bool Chain::close_gracefully(const Refusal& why) {
  return std::ranges::any_of(
      links_, [&](const Link& link) { return link.filter->close_gracefully(call_, why); });
}

MessageStep Chain::authorize_message(Message& message, MessageCursor& cursor) {
  if (!std::exchange(cursor.is_normalised, true)) {
    for (const FilterFactory* factory : admission_.chain) {
      if (auto close = factory->normalise_message(call_, message)) return std::move(*close);
    }
  }
  while (cursor.next < links_.size()) {
    const std::size_t index = cursor.next++;
    if (std::ranges::count(cursor.replacers, index) > 0) continue;
    MessageStep step = links_[index].filter->authorize_message(call_, message);
    if (std::holds_alternative<Wait>(step)) cursor.next = index;
    if (auto* replace = std::get_if<Replace>(&step)) {
      message.text = std::move(replace->text);
      cursor.replacers.push_back(index);
      cursor.next = 0;
    } else if (!continues(step)) {
      return step;
    }
  }
  return Continue{};
}

MessageStep Chain::prepare_message(Message& message, MessageCursor& cursor,
                                   std::optional<std::string>& authorized) {
  while (cursor.next < links_.size()) {
    MessageStep step = links_[cursor.next].filter->prepare_message(call_, message);
    if (!std::holds_alternative<Wait>(step)) ++cursor.next;
    if (auto* replace = std::get_if<Replace>(&step)) {
      std::swap(message.text, replace->text);
      if (!authorized) authorized = std::move(replace->text);
    } else if (!continues(step)) {
      return step;
    }
  }
  return Continue{};
}

}  // namespace postern
