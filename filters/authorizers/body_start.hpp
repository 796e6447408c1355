// The start of a request's body, as its origin will read it.
#pragma once

#include "filters/step.hpp"

namespace postern::authorizers {

struct BodyStart {
  std::string text;
  bool is_whole = false;

  // Of what has arrived, up to `limit` bytes once decoded. It is empty in an unknown coding.
  static BodyStart of(const Call& call, std::size_t limit);
};

}  // namespace postern::authorizers
