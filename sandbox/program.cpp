#include "sandbox/program.hpp"

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <memory>
#include <system_error>
#include <thread>

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/process.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

// Unlike a pipe, it never fills up, so nobody has to read while the program runs.
class Capture {
 public:
  Capture() : file_(fdopen(memfd_create("output", MFD_CLOEXEC), "r"), std::fclose) {
    if (!file_) throw std::system_error(errno, std::generic_category(), "cannot run a program");
  }
  int descriptor() const { return fileno(file_.get()); }
  std::string text() const {
    std::string all;
    std::array<char, 4096> part{};
    ssize_t size = 0;
    while ((size = pread(descriptor(), part.data(), part.size(), std::ssize(all))) > 0)
      all.append(part.data(), size);
    return all;
  }

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
};

std::optional<pid_t> spawn(std::vector<std::string>& words, const Capture& output,
                           const Capture& errors) {
  const auto pointers = pointers_to(words);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.descriptor(), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT || error == EACCES) return std::nullopt;
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + words[0]);
  return child;
}

}  // namespace

std::optional<ProgramResult> run_program(std::vector<std::string> words) {
  const Capture output;
  const Capture errors;
  const auto child = spawn(words, output, errors);
  if (!child) return std::nullopt;
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  int status = -1;
  while (waitpid(*child, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) {
      kill(*child, SIGKILL);
      waitpid(*child, &status, 0);
      return ProgramResult{.complaint = "no answer in 30 s"};
    }
    std::this_thread::sleep_for(2ms);
  }
  return ProgramResult{status == 0, output.text(),
                       std::string(cut(trim(errors.text()), '\n').first)};
}

}  // namespace postern
