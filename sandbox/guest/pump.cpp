#include "sandbox/guest/pump.hpp"

#include <array>
#include <csignal>

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <termios.h>

#include "sandbox/native/system.hpp"

namespace postern::confine {
namespace {

constexpr std::chrono::milliseconds background_interval{100};

void copy_until_end(int from, int to, const std::stop_token& stop) {
  const Descriptor stopped(eventfd(0, EFD_CLOEXEC));
  const std::stop_callback at_stop(stop, [&] { eventfd_write(stopped.get(), 1); });
  const auto await = [&](int descriptor, short event) {
    std::array<pollfd, 2> events{{{descriptor, event, 0}, {stopped.get(), POLLIN, 0}}};
    poll(events.data(), events.size(), -1);
    return !stop.stop_requested();
  };
  // A read of the terminal from the background then fails, and does not stop postern.
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGTTIN);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  std::array<char, 32768> buffer;
  while (await(from, POLLIN)) {
    const ssize_t size = read(from, buffer.data(), buffer.size());
    if (size < 0 && errno == EAGAIN) continue;
    if (size < 0 && is_in_background_of(from)) {
      std::this_thread::sleep_for(background_interval);
      continue;
    }
    if (size <= 0) return;
    for (ssize_t done = 0; done < size;) {
      const ssize_t count = write(to, buffer.data() + done, size - done);
      if (count < 0 && (errno != EAGAIN || !await(to, POLLOUT))) return;
      done += std::max<ssize_t>(count, 0);
    }
  }
}

}  // namespace

Pump::Pump(Descriptor from, Descriptor to)
    : thread_([](const std::stop_token& stop, Descriptor source,
                 Descriptor target) { copy_until_end(source.get(), target.get(), stop); },
              std::move(from), std::move(to)) {}

bool is_in_background_of(int terminal) {
  return tcgetsid(terminal) == getsid(0) && tcgetpgrp(terminal) != getpgrp();
}

Descriptor duplicate(int descriptor) {
  return must_open(fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "copy a descriptor");
}

}  // namespace postern::confine
