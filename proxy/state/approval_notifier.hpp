// Runs `approvals.notify` for new questions: a few at once, and then one every ten seconds.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "filters/approvals/model.hpp"

namespace postern::approvals {

// For one thread. Nothing here waits for a command.
class Notifier {
 public:
  // No program is looked for in `untrusted` folders, which a sandbox can write.
  explicit Notifier(std::vector<std::filesystem::path> untrusted)
      : untrusted_(std::move(untrusted)) {}
  Notifier(const Notifier&) = delete;
  Notifier& operator=(const Notifier&) = delete;

  // Of those that come too fast, only the last is told of, later.
  void add(const Question& question, std::vector<std::string> command);
  // Call it several times a second.
  void poll();

 private:
  using Clock = std::chrono::steady_clock;
  struct Notice {
    std::string id;
    std::string text;
    std::vector<std::string> command;
    std::size_t others = 0;
  };

  bool is_trusted(const std::filesystem::path& program) const;
  std::optional<std::filesystem::path> find_program(const std::string& name) const;
  void start(Notice notice);

  std::vector<std::filesystem::path> untrusted_;
  std::optional<Notice> waiting_;
  Clock::time_point rested_at_;  // When all of the burst is available again.
  std::vector<std::pair<pid_t, Clock::time_point>> running_;
};

}  // namespace postern::approvals
