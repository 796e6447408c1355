// The review of a flow's deferred denials. It begins when every filter has had its say, so it is
// only ever about a flow that nothing else stands against.
#pragma once

#include <string>
#include <vector>

#include "filters/step.hpp"

namespace postern {

// What a filter has read in a body, for whoever decides on the call.
struct ParsedOperation {
  std::vector<std::string> items;  // Each as in an OperationList: "push refs/heads/main".
  std::string arguments;
  bool is_known = false;  // Then these two stand for the body.
};

struct ReviewedFlow {
  const Call& call;
  StreamInfo& info;        // The call's, or the message's. It has the denials.
  const Message* message;  // Null for the call itself.
  ParsedOperation operation;
  bool is_live;   // Otherwise the review must be pure, and can neither wait nor read.
  bool is_final;  // Nothing follows but sending, so what can be used once is used up now.
  bool may_read;  // NeedBody is an answer. Not once the client has been slow.
};

// A grant lifts all the denials. Continue is no answer.
using ReviewStep = std::variant<RequestGrant, NeedBody, Wait, Refusal>;

// It lasts for one call or message, even if a reload has that authorized again.
class Review {
 public:
  virtual ~Review() = default;
  virtual ReviewStep decide(const ReviewedFlow& flow) = 0;
};

}  // namespace postern
