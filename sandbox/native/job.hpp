// Stands in for the command towards whoever started postern: signals, stops and the terminal.
#pragma once

#include <sys/types.h>

#include "sandbox/native/system.hpp"

namespace postern::confine {

// Blocks the signals that are passed on, and gives a descriptor to read them from. It must come
// before any other thread.
Descriptor catch_signals();

class Job {
 public:
  // `command` leads a process group in postern's session.
  explicit Job(pid_t command);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  void pass_on_signal(const Descriptor& signals);
  // Returns when the command has been continued.
  void follow_stop(int signal);

 private:
  void lend_terminal();
  bool take_terminal_back();

  pid_t command_;
  pid_t foreground_;     // The sandbox's group that last had the terminal.
  Descriptor terminal_;  // If there is one.
  bool wants_terminal_;
  bool has_terminal_ = false;
};

// Ends this process as the command ended, by the same signal if it was one.
[[noreturn]] void exit_as(int wait_status);

}  // namespace postern::confine
