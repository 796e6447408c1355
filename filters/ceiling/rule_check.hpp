// Judges a call a second time, by the rules of other endpoints: a ceiling's, or those that tolerate
// the workload's taints. The protocols' own filters do it, and nothing is granted or waived.
#pragma once

#include <functional>

#include "filters/chain.hpp"

namespace postern {

// Its hooks are those of a Filter, which passes its own on to them.
class RuleCheck {
 public:
  // Makes the call's refusal of what the rules have said.
  using Relabel = std::function<Refusal(const Refusal& denial)>;

  RuleCheck(const Call& call, Admission other, Relabel relabel);

  // For `normalise`: a path that servers read in several ways goes out in its canonical form,
  // unless the other endpoints allow each reading too.
  static void settle_target(CallDraft draft, Admission other);
  // Whether the other endpoints judge the messages of this upgrade.
  static bool reads_messages(const Call& call, const Admission& other);

  Step authorize();
  Step prepare(Attempt& attempt);
  ResponseStep on_response(Attempt& attempt, Response& response, BodyPipe& body) {
    return chain().on_response(attempt, response, body);
  }
  std::optional<Reply> format_error(const Refusal& refusal) {
    return chain().format_error(refusal);
  }
  MessageStep authorize_message(const Message& message);
  // The ask rules that the call, or the last message, has fitted. They do not stop it here.
  const std::vector<Denial>& asks() const { return asks_; }

  // The call as the other endpoints read it.
  const Call& call() const { return chain_.call(); }

 private:
  class WatchedUpload;

  CallParts parts();
  Chain& chain();
  Step enforced(Step step) const;
  void set_deferring(Deferring which);

  const Call& own_;
  Request request_;
  StreamInfo info_;
  ConnectionAdmission admission_;
  Chain chain_;
  Relabel relabel_;
  std::vector<Denial> asks_;
  std::optional<Message> message_;  // While a filter waits.
  Chain::MessageCursor cursor_;
};

}  // namespace postern
