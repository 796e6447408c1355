// git, run on postern's own repository. It gets neither the user's configuration nor the project's,
// so nothing there can make it start a program.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"

namespace postern::checkpoint {

struct GitRepository {
  std::filesystem::path folder;
  // A `git` on the PATH that lies in here is the workload's, and is passed over.
  std::filesystem::path untrusted;
};

// All of it blocks, and throws std::runtime_error with git's complaint.
class GitProcess {
 public:
  enum class Output : std::uint8_t { collected, streamed };

  GitProcess(const GitRepository& repository, std::vector<std::string> words,
             Output output = Output::collected, std::vector<std::string> variables = {});
  GitProcess(const GitProcess&) = delete;
  GitProcess& operator=(const GitProcess&) = delete;
  ~GitProcess();

  void write(std::string_view bytes);
  // For streamed output. At least one byte, valid until the next call.
  std::string_view read(std::size_t at_most);
  std::string read_line();
  // Ends its input, waits for it, and gives the collected output. A negative limit is none.
  std::string finish(std::chrono::milliseconds limit = std::chrono::milliseconds(-1));

 private:
  void flush();
  int wait();
  [[noreturn]] void fail();

  Descriptor socket_;
  Descriptor output_;
  Descriptor errors_;
  pid_t child_ = 0;
  std::string unsent_;
  std::string received_;
  std::string_view unread_;
};

std::string run_git(const GitRepository& repository, std::vector<std::string> words,
                    std::string_view input = {});

}  // namespace postern::checkpoint
