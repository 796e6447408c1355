// The filters of one call. Their order stands in chain.cpp.
#pragma once

#include <boost/container/small_vector.hpp>

#include "filters/filter.hpp"

namespace postern {

class Chain {
 public:
  explicit Chain(Call& call) : call_(call) { call.chain = this; }
  Chain(const Chain&) = delete;
  Chain& operator=(const Chain&) = delete;

  // After NeedBody or Wait, call it again: it goes on where it stopped.
  Step decide();
  Step prepare(Attempt& attempt);

  void on_failure(const Attempt& attempt, const Refusal& failure);
  ResponseStep on_response(Attempt& attempt, Response& response, BodyPipe& body);
  void on_response_trailers(Headers& trailers);
  Reply format_error(const Refusal& refusal);

  bool reads_messages() const;
  // These apply a Replace to the message, and note a refusal in its findings.
  MessageStep authorize_message(Message& message);
  MessageStep prepare_message(Message& message);
  bool close_gracefully(const Refusal& why);
  // After a reload, another chain decides on messages.
  void defer_to(Chain* newer) { newer_ = newer; }

 private:
  Call& call_;
  Chain* newer_ = nullptr;
  boost::container::small_vector<std::unique_ptr<Filter>, 6> filters_;
  std::size_t made_ = 0;
  std::size_t decided_ = 0;
  std::size_t prepared_ = 0;
};

}  // namespace postern
