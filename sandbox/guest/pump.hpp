// Copies from one descriptor to another, on a thread of its own. A standard stream is shared with
// other processes, so it cannot be made non-blocking for an event loop.
#pragma once

#include <thread>

#include "base/descriptor.hpp"

namespace postern::confine {

class Pump {
 public:
  // It closes both when either ends.
  Pump(Descriptor from, Descriptor to);

  // Without this, destruction stops it where it is.
  void await_end() { thread_.join(); }

 private:
  std::jthread thread_;
};

// Whether it is this process's own terminal, and another job has it.
bool is_in_background_of(int terminal);

Descriptor duplicate(int descriptor);

}  // namespace postern::confine
