#include "sandbox/guest/relayed_job.hpp"

#include <csignal>

#include <fcntl.h>

namespace postern::confine {

std::optional<TerminalPlan> plan_terminal() {
  TerminalPlan terminal{.has_errors = isatty(STDERR_FILENO) == 1};
  if (isatty(STDOUT_FILENO) == 0 || tcgetattr(STDIN_FILENO, &terminal.modes) != 0)
    return std::nullopt;
  ioctl(STDIN_FILENO, TIOCGWINSZ, &terminal.size);
  return terminal;
}

RelayedJob::RelayedJob(Command command, Descriptor terminal) : command_(std::move(command)) {
  if (!terminal) return;
  fcntl(terminal.get(), F_SETFL, O_NONBLOCK);
  users_terminal_ = duplicate(STDIN_FILENO);
  enter_raw_mode();
  keys_.emplace(duplicate(STDIN_FILENO), duplicate(terminal.get()));
  screen_.emplace(std::move(terminal), duplicate(STDOUT_FILENO));
}

RelayedJob::~RelayedJob() { leave_raw_mode(); }

// The window may have changed while another job had it.
void RelayedJob::enter_raw_mode() {
  if (!users_terminal_ || is_in_background_of(users_terminal_.get())) return;
  if (winsize size{}; ioctl(users_terminal_.get(), TIOCGWINSZ, &size) == 0) command_.resize(size);
  if (!cooked_modes_) tcgetattr(users_terminal_.get(), &cooked_modes_.emplace());
  termios raw = *cooked_modes_;
  cfmakeraw(&raw);
  tcsetattr(users_terminal_.get(), TCSADRAIN, &raw);
}

void RelayedJob::leave_raw_mode() {
  if (cooked_modes_ && !is_in_background_of(users_terminal_.get()))
    tcsetattr(users_terminal_.get(), TCSADRAIN, &*cooked_modes_);
  cooked_modes_.reset();
}

void RelayedJob::pass_on(CaughtSignal signal) {
  if (signal.number == SIGCONT || signal.number == SIGWINCH) enter_raw_mode();
  // The guest's terminal sends its own.
  if (signal.number != SIGWINCH || !users_terminal_) command_.signal(signal);
}

void RelayedJob::follow_stop(int /*signal*/) {
  if (!Descriptor(open("/dev/tty", O_RDWR | O_CLOEXEC))) return;
  leave_raw_mode();
  // Ctrl-Z would have stopped the rest of postern's group too.
  suffer(SIGTSTP, users_terminal_ ? 0 : getpid());
  pass_on({SIGCONT, true});
}

void RelayedJob::finish() {
  keys_.reset();
  if (screen_) screen_->await_end();
}

}  // namespace postern::confine
