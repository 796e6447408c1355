#include "sandbox/project/checkpoint/git_process.hpp"

#include <array>
#include <csignal>

#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/process.hpp"
#include "base/text.hpp"
#include "sandbox/native/paths.hpp"

namespace postern::checkpoint {
namespace {

namespace fs = std::filesystem;
using confine::must;
using confine::must_open;

constexpr std::size_t buffer_size = 1 << 16;

std::string find_git(const fs::path& untrusted) {
  const char* path = secure_getenv("PATH");
  const auto folders = fmt::format("/usr/bin:/usr/local/bin:{}", path == nullptr ? "" : path);
  for (const fs::path folder : split(folders, ':')) {
    const auto found = folder.is_absolute() ? confine::resolve(folder / "git") : std::nullopt;
    if (!found || access(found->path.c_str(), X_OK) != 0) continue;
    if (!confine::is_within(found->path, untrusted) && !confine::is_within(folder, untrusted))
      return found->path;
  }
  throw std::runtime_error("git is not installed");
}

std::string text_of(const Descriptor& file) {
  std::string text(must(lseek(file.get(), 0, SEEK_END), "read git's output"), '\0');
  text.resize(must(pread(file.get(), text.data(), text.size(), 0), "read git's output"));
  return text;
}

}  // namespace

GitProcess::GitProcess(const GitRepository& repository, std::vector<std::string> words,
                       Output output, std::vector<std::string> variables)
    : output_(must_open(memfd_create("output", MFD_CLOEXEC), "run git")),
      errors_(must_open(memfd_create("errors", MFD_CLOEXEC), "run git")) {
  // Unlike a pipe, a socket can be written to without the risk of SIGPIPE.
  std::array<int, 2> ends{};
  must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "run git");
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  const auto program = find_git(repository.untrusted);
  words.insert(words.begin(), "git");
  variables.insert(variables.end(),
                   {"GIT_DIR=" + repository.folder.string(), "GIT_CONFIG_NOSYSTEM=1",
                    "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1", "LC_ALL=C"});
  // Inherited as ignored, it would leave no status to wait for.
  std::signal(SIGCHLD, SIG_DFL);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(
      &actions, output == Output::streamed ? theirs.get() : output_.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors_.get(), STDERR_FILENO);
  posix_spawn_file_actions_addchdir_np(&actions, repository.folder.c_str());
  const int error = posix_spawn(&child_, program.c_str(), &actions, nullptr,
                                pointers_to(words).data(), pointers_to(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + program);
}

GitProcess::~GitProcess() {
  if (child_ == 0) return;
  kill(child_, SIGKILL);
  wait();
}

void GitProcess::write(std::string_view bytes) {
  unsent_ += bytes;
  if (unsent_.size() >= buffer_size) flush();
}

void GitProcess::flush() {
  for (std::string_view rest = unsent_; !rest.empty();) {
    const ssize_t count = send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) fail();
    if (count > 0) rest.remove_prefix(count);
  }
  unsent_.clear();
}

std::string_view GitProcess::read(std::size_t at_most) {
  if (unread_.empty()) {
    flush();
    received_.resize(buffer_size);
    const ssize_t count = TEMP_FAILURE_RETRY(recv(socket_.get(), received_.data(), buffer_size, 0));
    if (count <= 0) fail();
    unread_ = std::string_view(received_).substr(0, count);
  }
  const auto piece = unread_.substr(0, at_most);
  unread_.remove_prefix(piece.size());
  return piece;
}

std::string GitProcess::read_line() {
  std::string line;
  for (char c = read(1).front(); c != '\n'; c = read(1).front()) line += c;
  return line;
}

std::string GitProcess::finish(std::chrono::milliseconds limit) {
  flush();
  shutdown(socket_.get(), SHUT_WR);
  const Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, child_, 0)));
  pollfd ended{process.get(), POLLIN, 0};
  if (process && poll(&ended, 1, static_cast<int>(limit.count())) == 0)
    throw std::runtime_error("git gave no answer in time");
  if (wait() != 0) fail();
  return text_of(output_);
}

int GitProcess::wait() {
  int status = -1;
  TEMP_FAILURE_RETRY(waitpid(std::exchange(child_, 0), &status, 0));
  return status;
}

void GitProcess::fail() {
  socket_ = Descriptor();
  if (child_ != 0) wait();
  const auto errors = text_of(errors_);
  const auto complaint = cut(trim(errors), '\n').first;
  throw std::runtime_error(fmt::format("git: {}", complaint.empty() ? "it was ended" : complaint));
}

std::string run_git(const GitRepository& repository, std::vector<std::string> words,
                    std::string_view input) {
  GitProcess git(repository, std::move(words));
  git.write(input);
  return git.finish();
}

}  // namespace postern::checkpoint
