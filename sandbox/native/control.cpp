#include "sandbox/native/control.hpp"

#include <csignal>

#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/text.hpp"
#include "sandbox/native/loopback.hpp"

namespace postern::confine {
namespace {

Note expect_from_process(const Channel& channel, Word word, std::size_t descriptors) {
  Note note = channel.expect(word);
  // A signal to process 0 would go to postern's own group.
  if (note.sender <= 0)
    throw std::runtime_error("postern cannot see the sandbox's processes from its PID namespace");
  if (note.descriptors.size() != descriptors)
    throw std::runtime_error("the sandbox's descriptors did not arrive");
  return note;
}

// postern ends by the same signal, so it must be one that ends a process.
int wait_status_in(const Note& note) {
  const auto status = static_cast<int>(
      std::min<std::uint64_t>(parse_unsigned(note.text).value_or(UINT16_MAX), UINT16_MAX));
  const int signal = WTERMSIG(status);
  const bool is_valid = WIFEXITED(status) || WIFSTOPPED(status) ||
                        (signal < NSIG && (signal < SIGCHLD || signal > SIGTTOU));
  if (note.word != Word::status || !is_valid)
    throw std::runtime_error("the sandbox reported an exit status that cannot be");
  return status;
}

}  // namespace

Control::Control(Channel channel) : channel_(std::move(channel)) {
  Note note = expect_from_process(channel_, Word::sockets, socket_maker + 1);
  first_process_ = note.sender;
  process_ =
      must_open(syscall(SYS_pidfd_open, first_process_, 0), "watch the sandbox's first process");
  signals_ = catch_signals();
  sockets_ = std::move(note.descriptors);
  socket_maker_.emplace(std::move(sockets_[socket_maker]));
}

pid_t Control::await_command(const FileGuard& guard) const {
  Note ready = expect_from_process(channel_, Word::ready, 1);
  guard.start(std::move(ready.descriptors.front()), first_process_);
  return ready.sender;
}

int Control::follow(Job& job, const Channel& statuses, const FileGuard& guard) const {
  while (true) {
    std::array<pollfd, 3> events{{{signals_.get(), POLLIN, 0},
                                  {statuses.descriptor(), POLLIN, 0},
                                  {guard.descriptor(), 0, 0}}};
    poll(events.data(), events.size(), -1);
    if (events[2].revents != 0) end();
    if (const auto signal = read_signal(signals_)) job.pass_on(*signal);
    if (events[1].revents == 0) continue;
    const auto note = statuses.receive();
    if (!note) return W_EXITCODE(0, SIGKILL);
    const int status = wait_status_in(*note);
    if (!WIFSTOPPED(status)) return status;
    job.follow_stop(WSTOPSIG(status));
  }
}

void Control::end() const { syscall(SYS_pidfd_send_signal, process_.get(), SIGKILL, nullptr, 0); }

}  // namespace postern::confine
