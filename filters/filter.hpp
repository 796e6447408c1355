// The filter contract. A filter is a plain synchronous object with state for one exchange. Its
// destructor runs when the exchange ends, however it ends, and before the audit record is written.
#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "filters/call.hpp"
#include "filters/http/websocket_frame.hpp"

namespace postern {

struct Continue {};

// Fills Call::body, or refuses with `body_too_large` and names `limit_key`.
struct NeedBody {
  std::size_t limit;
  std::string_view limit_key;
  // Ask again as soon as there are more bytes. What was read is replayed, and the rest streamed.
  bool start_is_enough = false;
};
Refusal too_large(const NeedBody& need);

// Holds the request until `resume` is called, which any thread may do.
struct Wait {
  std::function<void(std::function<void()> resume)> subscribe;
};

// After NeedBody or Wait, the same filter is asked again.
using Step = std::variant<Continue, NeedBody, Wait, Reply, Refusal>;

inline bool continues(const Step& step) { return std::holds_alternative<Continue>(step); }

// Drops this response, and tries the next of Call::destinations. Only while there is one.
struct TryNext {};
using ResponseStep = std::variant<Continue, TryNext, Refusal>;

// A client's WebSocket message: whole if it is text, and only announced if it is binary.
struct Message {
  bool is_text = true;
  std::string text;
  StreamInfo info;  // Its own. It gets an audit record if they end with a refusal.
};

// Sends this text in place of a text message.
struct Replace {
  std::string text;
};
// Drops a text message, and tells the client so with another. The connection stays open.
struct TextReply {
  Refusal why;
  std::string text;
};
struct Close {
  Refusal why;
  CloseCode code = CloseCode::policy_violation;
};
using MessageStep = std::variant<Continue, Replace, TextReply, Close>;

inline bool continues(const MessageStep& step) { return std::holds_alternative<Continue>(step); }

class Filter {
 public:
  Filter() = default;
  Filter(const Filter&) = delete;
  Filter& operator=(const Filter&) = delete;
  virtual ~Filter() = default;

  // Runs once, in the server and offline alike. It never needs a secret.
  virtual Step decide(Call& /*call*/) { return Continue{}; }
  // Runs for each attempt, once every filter has decided.
  virtual Step prepare(Call& /*call*/, Attempt& /*attempt*/) { return Continue{}; }
  // The attempt got no response. The next destination, if there is one, is tried.
  virtual void on_failure(Call& /*call*/, const Attempt& /*attempt*/, const Refusal& /*failure*/) {}
  // Sees each head, interim ones too. A transform that changes the length must reset
  // `content_length`. After an upgrade, `body` carries the origin's frames.
  virtual ResponseStep on_response(Call& /*call*/, Attempt& /*attempt*/, Response& /*response*/,
                                   BodyPipe& /*body*/) {
    return Continue{};
  }
  virtual void on_response_trailers(Headers& /*trailers*/) {}
  // The call's refusal, whoever made it, in the form of this filter's protocol.
  virtual std::optional<Reply> format_error(const Call& /*call*/, const Refusal& /*refusal*/) {
    return std::nullopt;
  }

  // Asked of an upgrade once every filter has decided. If any says yes, compression is declined,
  // and the two hooks below see each of the client's messages.
  virtual bool reads_messages(const Call& /*call*/) const { return false; }
  // As `decide`. After a Replace, the filters before this one decide again.
  virtual MessageStep authorize_message(Call& /*call*/, Message& /*message*/) { return Continue{}; }
  // As `prepare`: only in the server, on a message that every filter has let pass.
  virtual MessageStep prepare_message(Call& /*call*/, Message& /*message*/) { return Continue{}; }

  // The exchange is no longer allowed. True if this filter will tell the client why and then end
  // both bodies, for which it should get a short while. Otherwise they must be cut.
  virtual bool close_gracefully(Call& /*call*/, const Refusal& /*why*/) { return false; }
};

// Null if the filter has no part in this call. It is asked once those before it have decided.
using MakeFilter = std::unique_ptr<Filter> (*)(const Call& call);

}  // namespace postern
