// How a server follows the one before it, and gives way to the next.
#pragma once

#include <functional>

#include "proxy/takeover/inheritance.hpp"

namespace postern {

struct Succession {
  takeover::Inheritance inheritance;
  // As a server with `workloads` or networks does: after SIGTERM it accepts while flows go on.
  bool serves_while_draining = false;
  // These run on the reloader's thread. The first gives more descriptors for a successor, and may
  // throw std::runtime_error. The second is called once that has taken over.
  std::function<NamedDescriptors()> share = [] { return NamedDescriptors(); };
  std::function<void()> stand_down = [] {};
};

}  // namespace postern
