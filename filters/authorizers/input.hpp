// What an authorizer is asked about. docs/reference/authorizers.md describes each member.
#pragma once

#include <memory>

#include "filters/step.hpp"

namespace postern::authorizers {

class Input {
 public:
  Input();
  ~Input();

  // These two are pure, and do most of what takes time in proportion to a body. `body_bytes` is the
  // most that any authorizer is shown.
  Step read_request(const Call& call, std::size_t body_bytes);
  std::optional<Refusal> read_message(const Call& call, const Message& message,
                                      std::size_t body_bytes);
  // Once the call has its route.
  std::optional<Refusal> read_route(const Call& call);

  // The body of the POST, with no credential in it.
  std::string format(const Call& call, std::size_t body_bytes) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
  std::optional<NeedBody> need_;
  std::size_t last_read_ = 0;
};

}  // namespace postern::authorizers
