#include "sandbox/native/job.hpp"

#include <csignal>

#include <fcntl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

namespace postern::confine {

void suffer(int number, pid_t target) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, number);
  std::signal(number, SIG_DFL);
  kill(target, number);
  pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
  pthread_sigmask(SIG_BLOCK, &one, nullptr);
}

Descriptor catch_signals() {
  sigset_t wanted;
  sigemptyset(&wanted);
  for (const int number :
       {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP, SIGCONT})
    sigaddset(&wanted, number);
  Descriptor signals =
      must_open(signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK), "catch signals");
  // With this one blocked, postern can take the terminal back from the background.
  sigaddset(&wanted, SIGTTOU);
  pthread_sigmask(SIG_BLOCK, &wanted, nullptr);
  return signals;
}

std::optional<CaughtSignal> read_signal(const Descriptor& signals) {
  signalfd_siginfo received{};
  if (read(signals.get(), &received, sizeof received) != sizeof received) return std::nullopt;
  const int number = static_cast<int>(received.ssi_signo);
  return CaughtSignal{number,
                      received.ssi_code == SI_KERNEL || number == SIGCONT || number == SIGTSTP};
}

// In a pipeline, another program may need the terminal, so the command gets it only on demand.
LocalJob::LocalJob(pid_t command)
    : command_(command),
      foreground_(command),
      terminal_(open("/dev/tty", O_RDWR | O_CLOEXEC)),
      wants_terminal_(isatty(STDIN_FILENO) == 1 && isatty(STDOUT_FILENO) == 1) {
  lend_terminal();
}

LocalJob::~LocalJob() { take_terminal_back(); }

void LocalJob::lend_terminal() {
  if (!wants_terminal_ || tcgetpgrp(terminal_.get()) != getpgrp()) return;
  has_terminal_ =
      tcsetpgrp(terminal_.get(), foreground_) == 0 || tcsetpgrp(terminal_.get(), command_) == 0;
}

bool LocalJob::take_terminal_back() {
  if (!std::exchange(has_terminal_, false)) return false;
  foreground_ = tcgetpgrp(terminal_.get());
  return tcsetpgrp(terminal_.get(), getpgrp()) == 0;
}

void LocalJob::pass_on(CaughtSignal signal) {
  if (signal.number == SIGCONT) lend_terminal();
  kill(signal.is_for_group ? -command_ : command_, signal.number);
}

void LocalJob::follow_stop(int signal) {
  if (!terminal_) return;
  const bool needs_terminal = signal == SIGTTIN || signal == SIGTTOU;
  wants_terminal_ |= needs_terminal;
  if (!needs_terminal) {
    // Ctrl-Z would have stopped the rest of postern's group too.
    suffer(SIGTSTP, take_terminal_back() ? 0 : getpid());
  } else if (tcgetpgrp(terminal_.get()) != getpgrp()) {
    // Unlike SIGTTIN, this also stops an orphan, which would otherwise come here without end.
    has_terminal_ = false;
    raise(SIGSTOP);
  }
  lend_terminal();
  kill(-command_, SIGCONT);
}

void exit_as(int wait_status) {
  if (WIFEXITED(wait_status)) _exit(WEXITSTATUS(wait_status));
  suffer(WTERMSIG(wait_status), getpid());
  _exit(128 + WTERMSIG(wait_status));
}

}  // namespace postern::confine
