// Puts a WebSocket message that is already authorized before a person, as `ask_person` does a call.
#pragma once

#include <memory>
#include <string>

#include "filters/filter.hpp"

namespace postern::authorizers {

class MessageQuestion {
 public:
  MessageQuestion(const Call& call, const Message& message, Refusal refusal, std::string topic);

  // For `prepare_message`: Continue once a person has allowed it, a Wait, or a Close.
  MessageStep decide(const Call& call, Message& message);

 private:
  StreamInfo info_;  // Without the denials of the message that have been lifted already.
  Refusal refusal_;
  std::unique_ptr<Review> review_;  // Null if nobody can be asked.
};

}  // namespace postern::authorizers
