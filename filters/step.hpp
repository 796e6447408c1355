// What a filter's hook can answer. Each phase has a type of its own, which lists its answers.
#pragma once

#include <variant>

#include "filters/call.hpp"
#include "filters/http/websocket_frame.hpp"

namespace postern {

struct Continue {};

// Fills Call::body and asks again, or refuses with `body_too_large` and names `limit_key`.
struct NeedBody {
  std::size_t limit;
  std::string_view limit_key;
  // Ask again as soon as there are more bytes. What was read is replayed, and the rest streamed.
  bool start_is_enough = false;
};
Refusal too_large(const NeedBody& need);

// Asks again once the future is done. The driver owns the wait, and cancels the future at the
// timeout, when the client leaves, and when the flow is revoked.
struct Wait {
  std::shared_ptr<Completion> future;
  Duration timeout;
  Refusal if_late;
};

// Replaces the request's head and its whole body. Every other filter then authorizes afresh.
struct Rewrite {
  Request head;
  std::string body;
};

// Sends the call elsewhere than to the host that was admitted.
struct Reroute {
  UpstreamRoute route;
};

// Which of the route's destinations to try, and in which order. Never empty.
struct TryInOrder {
  std::vector<std::size_t> indexes;
};

template <class... Extra>
struct StepWith : std::variant<Continue, NeedBody, Wait, Reply, Refusal, Extra...> {
  using Variant = std::variant<Continue, NeedBody, Wait, Reply, Refusal, Extra...>;
  using Variant::Variant;

  // What any phase can answer is an answer in this one.
  StepWith(StepWith<> step)
    requires(sizeof...(Extra) > 0)
      : Variant(std::visit([](auto& one) { return Variant(std::move(one)); }, step)) {}
};

using Step = StepWith<>;
using AuthorizeStep = StepWith<Rewrite, Reroute>;
using CommitStep = StepWith<TryInOrder>;

// Drops this response, and tries the next destination. Only if the attempt is not the last.
struct TryNext {};
using ResponseStep = std::variant<Continue, Wait, TryNext, Refusal>;

// A client's message on an upgraded connection: whole if it is text, and only announced if binary.
struct Message {
  bool is_text = true;
  std::string text;
  StreamInfo info;  // Its own. It gets an audit record if this ends with a refusal.
};

// Sends this text in place of a text message.
struct Replace {
  std::string text;
};
// Refuses a message, and ends the connection.
struct Close {
  Refusal why;
  CloseCode code = CloseCode::policy_violation;
};
// Refuses a text message, and tells the client so with another. The connection stays open.
struct TextReply {
  Refusal why;
  std::string text;
};
using MessageStep = std::variant<Continue, Wait, Replace, Close, TextReply>;

template <class... Answers>
bool continues(const std::variant<Continue, Answers...>& step) {
  return step.index() == 0;
}

// What the driver makes of all the filters' answers. Only Allowed lets a byte out.
struct Allowed {};
struct Undecided {
  std::optional<NeedBody> body;  // Without one, a filter is waiting.
};
using Outcome = std::variant<Allowed, Undecided, Refusal, Reply>;
using ResponseOutcome = std::variant<Allowed, Undecided, Refusal, TryNext>;
using MessageOutcome = std::variant<Allowed, Undecided, Close, TextReply>;

// How the filter that reads an upgraded connection has each message decided.
class MessageGate {
 public:
  // Whether any filter reads them.
  virtual bool are_read() const = 0;
  // After Undecided, submit the same message again at each wake, and no other meanwhile.
  virtual MessageOutcome submit(Message& message) = 0;
  // For a message that cannot even be read.
  virtual void refuse(Message& message, Refusal why) = 0;

 protected:
  ~MessageGate() = default;
};

}  // namespace postern
