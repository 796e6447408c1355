// Stands in for the command towards whoever started postern: signals, stops and the terminal.
#pragma once

#include <optional>

#include <sys/types.h>

#include "sandbox/native/system.hpp"

namespace postern::confine {

// Blocks the signals that are passed on, and gives a descriptor to read them from. It must come
// before any other thread.
Descriptor catch_signals();

struct CaughtSignal {
  int number;
  bool is_for_group;  // What the terminal sends, and job control, is meant for the whole group.
};
std::optional<CaughtSignal> read_signal(const Descriptor& signals);

// Lets a signal that is pending, or about to be, have its usual effect on this process.
void suffer(int number, pid_t target);

class Job {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  virtual void pass_on(CaughtSignal signal) = 0;
  // Returns when the command has been continued.
  virtual void follow_stop(int signal) = 0;
};

class LocalJob final : public Job {
 public:
  // `command` leads a process group in postern's session.
  explicit LocalJob(pid_t command);
  ~LocalJob() override;

  void pass_on(CaughtSignal signal) override;
  void follow_stop(int signal) override;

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
