#include "proxy/state/approval_notifier.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/descriptor.hpp"
#include "base/log.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "filters/approvals/wording.hpp"
#include "sandbox/native/paths.hpp"

namespace postern::approvals {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds notice_interval{10};
constexpr int notice_burst = 3;
constexpr std::chrono::seconds notice_timeout{30};

// Notifiers read markup and backslashes, and some pass their text on to a shell.
std::string as_plain_text(std::string text) {
  std::ranges::replace_if(text, [](char c) { return !is_alnum_or({&c, 1}, " ./:_-,@%+=()"); }, '_');
  return text.substr(0, 300);
}

}  // namespace

void Notifier::add(const Question& question, std::vector<std::string> command) {
  const std::size_t others = waiting_ ? waiting_->others + 1 : 0;
  // The program may send its text anywhere, so it gets none that a tainted workload has chosen.
  const std::string text = question.is_private
                               ? "a tainted workload asks. Read its question with postern approvals"
                               : summary_of(question);
  waiting_ = {question.id, as_plain_text(text), std::move(command), others};
  poll();
}

void Notifier::poll() {
  const auto time = Clock::now();
  std::erase_if(running_, [&](const auto& child) {
    if (waitpid(child.first, nullptr, WNOHANG) != 0) return true;
    if (time > child.second + notice_timeout) kill(-child.first, SIGKILL);
    return false;
  });
  if (!waiting_ || rested_at_ > time + (notice_burst - 1) * notice_interval) return;
  rested_at_ = std::max(rested_at_, time) + notice_interval;
  start(*std::exchange(waiting_, std::nullopt));
}

bool Notifier::is_trusted(const fs::path& program) const {
  std::error_code missing;
  const fs::path real = fs::canonical(program, missing);
  return !missing && program.is_absolute() && std::ranges::none_of(untrusted_, [&](auto& folder) {
    return confine::is_within(real, folder) ||
           confine::is_within(program.lexically_normal(), folder);
  });
}

std::optional<fs::path> Notifier::find_program(const std::string& name) const {
  const char* path = secure_getenv("PATH");
  for (const auto folder : split(path != nullptr ? path : "/usr/bin:/bin", ':')) {
    fs::path program = fs::path(folder) / name;
    if (access(program.c_str(), X_OK) == 0 && is_trusted(program)) return program;
  }
  return std::nullopt;
}

void Notifier::start(Notice notice) {
  const std::string name = notice.command.front();
  const auto program = find_program(name);
  if (!program) {
    return log_warning(fmt::format(
        "approvals.notify: there is no program '{}' outside the folders that a sandbox can write",
        name));
  }
  notice.command.push_back(
      fmt::format("postern allow {} - {}{}", notice.id, notice.text,
                  notice.others == 0 ? "" : fmt::format(" (and {} more)", notice.others)));
  std::vector<std::string> variables{"POSTERN_APPROVAL=" + notice.id};
  for (char** variable = environ; *variable != nullptr; ++variable)
    variables.emplace_back(*variable);
  pid_t pid = 0;
  if (const int error =
          spawn_detached(pid, {*program, std::move(notice.command), std::move(variables)}))
    return log_warning(fmt::format("approvals.notify: cannot run {}: {}", name, error_text(error)));
  running_.emplace_back(pid, Clock::now());
}

}  // namespace postern::approvals
