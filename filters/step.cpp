#include "filters/step.hpp"

#include <fmt/core.h>

namespace postern {

Refusal too_large(const NeedBody& need) {
  return {Reason::body_too_large,
          fmt::format("the body is over {} bytes, the most that is inspected ({})", need.limit,
                      need.limit_key)};
}

}  // namespace postern
