// The filters of one call, under one admission. Each phase asks them in turn until one does not
// continue, and goes on from that one when it is called again.
#pragma once

#include "filters/connection_admission.hpp"

namespace postern {

// What a call is made of. Its owner keeps these alive for longer than the driver.
struct CallParts {
  Request& request;
  BufferedBody& body;
  StreamInfo& info;
  const Services& services;
  ExchangeControl& exchange;
  std::uint64_t id = 0;
  FlowKind kind = FlowKind::request;
  bool is_live = false;  // A client is waiting for it, so a review may have effects.
};

class Chain {
 public:
  // The caller has been admitted.
  Chain(const ConnectionAdmission& admission, const CallParts& parts, MessageGate& messages);
  Chain(const Chain&) = delete;
  Chain& operator=(const Chain&) = delete;

  const Call& call() const { return call_; }
  // From now on the call is made of these, which hold the same as those before.
  void rebind(const CallParts& parts, MessageGate& messages);

  Step normalise();
  // It normalises first, unless that is done, and applies Rewrite and Reroute.
  Step authorize();
  ParsedOperation describe() const;
  // It applies TryInOrder. It pauses, with Continue, after a filter whose denial awaits a review.
  Step commit();
  // Among the route's destinations.
  std::span<const std::size_t> order_of_attempts() const { return {order_.data(), order_.size()}; }
  Step prepare(Attempt& attempt);

  void on_failure(const Attempt& attempt, const Refusal& failure);
  ResponseStep on_response(Attempt& attempt, Response& response, BodyPipe& body);
  void on_response_trailers(Headers& trailers);
  std::optional<Reply> format_error(const Refusal& refusal);
  bool close_gracefully(const Refusal& why);

  // Where a message stands among the filters. A new one starts each phase.
  struct MessageCursor {
    bool is_normalised = false;
    std::size_t next = 0;
    std::vector<std::size_t> replacers;  // They are not asked again.
  };
  // These apply Replace.
  MessageStep authorize_message(Message& message, MessageCursor& cursor);
  // `authorized` gets the text as it was, if that is replaced.
  MessageStep prepare_message(Message& message, MessageCursor& cursor,
                              std::optional<std::string>& authorized);

 private:
  struct Link {
    std::unique_ptr<Filter> filter;
    std::size_t factory;
    ResponseStage stage;
  };

  Step check_tunnel();
  bool add_next_filter();
  void apply(Rewrite rewrite);
  void apply(const Reroute& reroute);

  const ConnectionAdmission& admission_;
  Request* request_;
  BufferedBody* body_;
  Call call_;
  boost::container::small_vector<Link, 6> links_;
  std::vector<Link> rewriters_;  // While those before them authorize afresh.
  boost::container::small_vector<std::size_t, 2> order_{0};
  std::size_t normalised_ = 0;  // These two count factories,
  std::size_t made_ = 0;
  std::size_t authorized_ = 0;  // and the rest links.
  std::size_t committed_ = 0;
  std::size_t prepared_ = 0;
  std::size_t responded_ = 0;  // Through each stage in turn.
};

}  // namespace postern
