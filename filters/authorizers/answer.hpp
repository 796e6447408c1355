// What an authorizer has said.
#pragma once

#include <cstdint>
#include <string>

#include "filters/http/message.hpp"
#include "policy/refusal.hpp"

namespace postern::authorizers {

struct Answer {
  enum class Kind : std::uint8_t { allow, deny, ask, unusable };

  Kind kind = Kind::unusable;
  // The authorizer's own words, printable and short, or why its answer is unusable. It may be
  // empty.
  std::string reason;

  static Answer read(const Reply& reply);
};

}  // namespace postern::authorizers
