// One try at sending a call. It starts from the request as it was authorized, which stays
// unchanged, so that nothing added here reaches a log or another destination.
#pragma once

#include "filters/http/body.hpp"
#include "filters/http/message.hpp"
#include "filters/route.hpp"

namespace postern {

class SecretPatterns;

// The forms of each secret that the origin may know, and that the workload must not see.
using Masks = boost::container::small_vector<std::shared_ptr<const SecretPatterns>, 2>;

class Attempt {
 public:
  Attempt(const Request& authorized, Body& body, const UpstreamRoute& route, std::size_t index,
          bool is_last)
      : authorized_(authorized),
        body_(body),
        destination_(route.destinations[index]),
        index_(index),
        is_last_(is_last) {}

  const Destination& destination() const { return destination_; }
  // Its place among the route's destinations.
  std::size_t index() const { return index_; }
  // No other destination is left to try.
  bool is_last() const { return is_last_; }
  const Request& head() const { return edited_ ? *edited_ : authorized_; }
  Request& edit_head() {
    if (edited_) return *edited_;
    // With room for a credential and a field or two, so that those cause no second copy.
    const Headers& fields = authorized_.headers;
    edited_.emplace().headers.reserve(fields.size() + 4, fields.bytes().size() + 256);
    return *edited_ = authorized_;
  }
  // After an upgrade, this carries what the client sends.
  BodyPipe& body() { return body_; }
  Masks& masks() { return masks_; }

 private:
  const Request& authorized_;
  std::optional<Request> edited_;
  BodyPipe body_;
  Masks masks_;
  const Destination& destination_;
  std::size_t index_;
  bool is_last_;
};

}  // namespace postern
