// Asks the operator's services whether they agree to what the policy allows.
#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/authorizer.hpp"
#include "filters/authorizers/answer.hpp"
#include "filters/authorizers/input.hpp"
#include "filters/authorizers/message_question.hpp"
#include "filters/enforce.hpp"
#include "filters/host_scope.hpp"

namespace postern {
namespace authorizers {
namespace {

using List = std::vector<const Authorizer*>;

constexpr Metric authorizer_answers{"postern_authorizer_answers_total",
                                    "Questions to an authorizer, by what came of them."};
constexpr std::size_t max_answer_bytes = std::size_t{64} << 10;

template <class Predicate>
List those_that(const Context& context, const Predicate& is_wanted) {
  List found;
  for (const auto& authorizer : context.snapshot.settings.authorizers) {
    if (is_wanted(*authorizer)) found.push_back(authorizer.get());
  }
  return found;
}

List for_call(const Call& call) {
  return those_that(call, [&](const Authorizer& one) { return covers(one.hosts, call); });
}

bool hears_messages(const Authorizer& authorizer, const Call& call) {
  const Endpoint* endpoint = call.selection.endpoint;
  return call.request.is_websocket() && covers(authorizer.hosts, call) &&
         authorizer.messages.value_or(endpoint != nullptr &&
                                      endpoint->protocol == Protocol::websocket);
}

List for_messages(const Call& call) {
  return those_that(call, [&](const Authorizer& one) { return hears_messages(one, call); });
}

std::size_t most_body_bytes(const List& list) {
  std::size_t most = 0;
  for (const Authorizer* authorizer : list) most = std::max(most, authorizer->body_bytes);
  return most;
}

HttpCall question_for(const Authorizer& authorizer, const Call& call, std::string body) {
  HttpCall question{
      .destination = {.authority = authorizer.server,
                      .secure = authorizer.secure,
                      .workload = call.workload.name},
      .head = {{}, "POST", authorizer.target, authorizer.server.in_url(authorizer.secure)},
      .body = std::move(body),
      .max_reply_bytes = max_answer_bytes};
  question.head.headers.add("Content-Type", "application/json");
  question.head.set_body_length(question.body.size());
  return question;
}

// Its reason stands last and in quotes, so that it cannot pass for postern's words.
Refusal refusal_by(const Authorizer& authorizer, Reason reason, std::string_view verb,
                   const Answer& answer) {
  return {reason, fmt::format("the authorizer {} {}{}", authorizer.name, verb,
                              answer.reason.empty() ? "" : ": " + json_string(answer.reason))};
}

Refusal unavailable(const Authorizer& authorizer, std::string_view why) {
  return {Reason::authorizer_unavailable,
          fmt::format("the authorizer {} must agree, but {}", authorizer.name, why)};
}

class AuthorizerFilter final : public Filter {
 public:
  explicit AuthorizerFilter(const Call& call) : call_(call) {}
  AuthorizerFilter(const AuthorizerFilter&) = delete;
  AuthorizerFilter& operator=(const AuthorizerFilter&) = delete;
  ~AuthorizerFilter() override;

 private:
  // The authorizers that one request or message is put to, one after another.
  struct Round {
    List list;
    std::size_t next = 0;
    Future<Result<Reply>> reply;
    std::optional<Refusal> for_a_person;  // Once all have answered, and none has refused.
    std::string topic;
  };

  AuthorizeStep authorize(const Call& call) override {
    const List possible = those_that(call, [&](auto& one) { return may_cover(one.hosts, call); });
    return input_.read_request(call, most_body_bytes(possible));
  }
  CommitStep commit(const Call& call) override;
  MessageStep prepare_message(const Call& call, Message& message) override;

  Step go_on(Round& round);
  MessageStep await_person(const Call& call, Message& message);

  const Call& call_;
  Input input_;
  std::optional<Round> round_;
  std::optional<MessageQuestion> question_;
  std::map<std::pair<std::string, std::string_view>, std::uint64_t> counts_;  // By name and result.
};

AuthorizerFilter::~AuthorizerFilter() {
  if (round_ && round_->reply) ++counts_[{round_->list[round_->next]->name, "unanswered"}];
  for (const auto& [labels, count] : counts_) {
    call_.info.increments.push_back(
        {&authorizer_answers,
         {{"authorizer", labels.first}, {"result", std::string(labels.second)}},
         count});
  }
}

Step AuthorizerFilter::go_on(Round& round) {
  for (; round.next < round.list.size(); ++round.next) {
    const Authorizer& authorizer = *round.list[round.next];
    if (!round.reply) {
      round.reply = call_.services.dispatcher->fetch(
          question_for(authorizer, call_, input_.format(call_, authorizer.body_bytes)));
      return Wait{round.reply, authorizer.timeout,
                  unavailable(authorizer, "it has not answered in time (its timeout)")};
    }
    const Result<Reply> reply = std::move(std::exchange(round.reply, nullptr)->value());
    const Answer answer = reply ? Answer::read(*reply) : Answer{.reason = reply.error().message};
    constexpr std::array<std::string_view, 4> results{"allow", "deny", "ask", "error"};
    ++counts_[{authorizer.name, results.at(static_cast<std::size_t>(answer.kind))}];
    switch (answer.kind) {
      case Answer::Kind::allow: break;
      case Answer::Kind::unusable: return unavailable(authorizer, answer.reason);
      case Answer::Kind::deny:
        return refusal_by(authorizer, Reason::authorizer_denied, "refuses this", answer);
      case Answer::Kind::ask:
        if (!round.for_a_person) {
          round.for_a_person =
              refusal_by(authorizer, Reason::approval_required, "wants a person to agree", answer);
        }
        round.topic += fmt::format("authorizer:{};", authorizer.name);
    }
  }
  return Continue{};
}

CommitStep AuthorizerFilter::commit(const Call& call) {
  if (!round_) {
    round_ = Round{for_call(call)};
    if (auto refusal = round_->list.empty() ? std::nullopt : input_.read_route(call))
      return std::move(*refusal);
  }
  if (Step step = go_on(*round_); !continues(step)) return step;
  Round ended = *std::exchange(round_, std::nullopt);
  for (const Authorizer* authorizer : ended.list)
    call.info.add_to_list("authorizers", authorizer->name);
  if (!ended.for_a_person) return Continue{};
  return ask_person(call, std::move(*ended.for_a_person), std::move(ended.topic));
}

MessageStep AuthorizerFilter::await_person(const Call& call, Message& message) {
  MessageStep step = question_->decide(call, message);
  if (!std::holds_alternative<Wait>(step)) question_.reset();
  return step;
}

MessageStep AuthorizerFilter::prepare_message(const Call& call, Message& message) {
  if (question_) return await_person(call, message);
  if (!round_) {
    List list = for_messages(call);
    if (list.empty()) return Continue{};
    if (auto refusal = input_.read_message(call, message, most_body_bytes(list)))
      return Close{std::move(*refusal)};
    round_ = Round{std::move(list)};
  }
  Step step = go_on(*round_);
  if (auto* wait = std::get_if<Wait>(&step)) return std::move(*wait);
  Round ended = *std::exchange(round_, std::nullopt);
  if (auto* refusal = std::get_if<Refusal>(&step)) {
    const bool may_pass = refusal->reason == Reason::authorizer_unavailable;
    return Close{std::move(*refusal),
                 may_pass ? CloseCode::try_again_later : CloseCode::policy_violation};
  }
  if (!ended.for_a_person) return Continue{};
  question_.emplace(call, message, std::move(*ended.for_a_person), std::move(ended.topic));
  return await_person(call, message);
}

class AuthorizerFactory final : public FilterFactory {
  bool has_part(const Context& context) const override {
    return std::ranges::any_of(context.snapshot.settings.authorizers,
                               [&](const auto& one) { return may_cover(one->hosts, context); });
  }

  std::unique_ptr<Filter> make(const Call& call) const override {
    return std::make_unique<AuthorizerFilter>(call);
  }
  std::unique_ptr<Filter> make_for_tunnel(const Call& call) const override { return make(call); }

  bool reads_messages(const Call& call) const override { return !for_messages(call).empty(); }

  // A request ends by itself. A tunnel or a WebSocket could evade a new authorizer for ever.
  std::optional<Refusal> check_revoked(const Call& running, const Call& newer,
                                       const Destination* /*destination*/) const override {
    if (running.kind != FlowKind::tunnel && !running.request.is_upgrade) return std::nullopt;
    const List asked = for_call(running);
    for (const Authorizer* authorizer : for_call(newer)) {
      const auto is_the_same = [&](const Authorizer* old) {
        return old->url() == authorizer->url() &&
               (!hears_messages(*authorizer, newer) ||
                (hears_messages(*old, running) && old->body_bytes == authorizer->body_bytes));
      };
      if (std::ranges::none_of(asked, is_the_same))
        return unavailable(*authorizer, "it was not there to be asked; connect again");
    }
    return std::nullopt;
  }
};

}  // namespace
}  // namespace authorizers

const FilterFactory& authorizers_filter() {
  static const authorizers::AuthorizerFactory factory;
  return factory;
}

}  // namespace postern
