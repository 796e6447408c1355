// Stands in for a command that is in another session, or under another kernel. Its terminal is the
// guest's own, and is relayed to the user's.
#pragma once

#include <functional>

#include "sandbox/guest/guest_plan.hpp"
#include "sandbox/guest/pump.hpp"
#include "sandbox/native/job.hpp"

namespace postern::confine {

// None in a pipeline, where another program may need the user's.
std::optional<TerminalPlan> plan_terminal();

class RelayedJob final : public Job {
 public:
  struct Command {
    std::function<void(CaughtSignal)> signal;
    std::function<void(const winsize&)> resize;
  };

  // `terminal` leads to the command's, if it has one.
  RelayedJob(Command command, Descriptor terminal);
  ~RelayedJob() override;

  void pass_on(CaughtSignal signal) override;
  void follow_stop(int signal) override;
  // Returns when the terminal has shown all that the command wrote.
  void finish();

 private:
  void enter_raw_mode();
  void leave_raw_mode();

  Command command_;
  Descriptor users_terminal_;
  std::optional<termios> cooked_modes_;  // While it is raw.
  std::optional<Pump> keys_;
  std::optional<Pump> screen_;
};

}  // namespace postern::confine
