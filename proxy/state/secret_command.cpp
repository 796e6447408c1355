#include "proxy/state/secret_command.hpp"

#include <array>
#include <csignal>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>

#include "base/process.hpp"
#include "proxy/net/loop.hpp"

namespace postern {
namespace {

// The leader of a session of its own, which does not outlive this object.
class Child {
 public:
  Child() = default;
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (pid_ == 0) return;
    kill(-pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  // Returns an error number, or 0.
  int start(const FromCommand& command, int output) {
    const int error = spawn_detached(pid_, {.program = command.arguments.front(),
                                            .words = command.arguments,
                                            .folder = command.folder,
                                            .output = output});
    if (error != 0) pid_ = 0;
    return error;
  }

  // Its wait status, once it has ended.
  std::optional<int> poll() {
    int status = W_EXITCODE(255, 0);
    if (waitpid(pid_, &status, WNOHANG) == 0) return std::nullopt;
    pid_ = 0;
    return status;
  }

 private:
  pid_t pid_ = 0;
};

// False at the end of the output.
bool read_available(AsyncFd& pipe, std::string& text, std::size_t limit) {
  std::array<char, 4096> block;
  while (text.size() <= limit) {
    const auto count = read(pipe.get(), block.data(), block.size());
    if (count == 0) return false;
    if (count < 0) break;
    text.append(block.data(), count);
  }
  pipe.read_would_block();
  return true;
}

}  // namespace

Task<Result<Secret>> output_of(const FromCommand& command, std::size_t limit) {
  const auto failure = [&](std::string_view what) {
    return Refusal{Reason::credential_unavailable,
                   fmt::format("the command '{}' {}", command.arguments.front(), what)};
  };
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) co_return failure("cannot start: " + error_text());
  Descriptor writing(ends[1]);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  AsyncFd pipe{Descriptor(ends[0])};
  Child child;
  if (const int error = child.start(command, writing.get()))
    co_return failure("cannot start: " + error_text(error));
  writing = Descriptor();

  // Its exit counts, and not the pipe's end: an agent that it starts may keep that open for hours.
  std::string text;
  for (const Deadline deadline = Clock::now() + command.timeout; Clock::now() < deadline;) {
    const auto status = child.poll();
    const bool is_open = read_available(pipe, text, limit);
    if (text.size() > limit) co_return failure(fmt::format("printed over {} bytes", limit));
    if (status == 0) co_return Secret(std::move(text));
    if (status) {
      co_return failure(WIFEXITED(*status)
                            ? fmt::format("failed with status {}", WEXITSTATUS(*status))
                            : fmt::format("was ended by signal {}", WTERMSIG(*status)));
    }
    co_await wait_until(Clock::now(), is_open ? &pipe.readable() : nullptr);
  }
  co_return failure(fmt::format("took over its timeout of {} ms", command.timeout.count()));
}

}  // namespace postern
