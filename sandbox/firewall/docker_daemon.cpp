#include "sandbox/firewall/docker_daemon.hpp"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <optional>

#include <simdjson.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;
using Time = std::chrono::nanoseconds;  // Since 1970.

Time time_of(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + Time(time.tv_nsec);
}

Time now_on(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return time_of(now);
}

// The change time, since `mv` and `cp -p` keep an old modification time.
std::optional<Time> last_change(const std::string& path) {
  struct stat file{};
  struct stat link{};
  if (stat(path.c_str(), &file) != 0 || lstat(path.c_str(), &link) != 0) return std::nullopt;
  return std::max(time_of(file.st_ctim), time_of(link.st_ctim));
}

// A process may end while it is read.
std::string text_of(const fs::path& file) {
  try {
    return read_whole(file).value_or("");
  } catch (const std::ios_base::failure&) {
    return {};
  }
}

// A rootless daemon, or one inside a container, has another network namespace. Only root can tell.
bool is_our_daemon(const fs::path& process) {
  struct stat facts{};
  if (text_of(process / "comm") != "dockerd\n" || stat(process.c_str(), &facts) != 0) return false;
  std::error_code unknown;
  const fs::path network = fs::read_symlink(process / "ns/net", unknown);
  return facts.st_uid == 0 &&
         (unknown || network == fs::read_symlink("/proc/self/ns/net", unknown));
}

// Field 22 of proc_pid_stat(5), which is in clock ticks since boot, rounded down.
std::optional<Time> start_of(const fs::path& process) {
  constexpr std::size_t index_after_name = 20;
  const std::string status = text_of(process / "stat");
  const auto fields = split(cut(status, ')').second, ' ');
  if (fields.size() <= index_after_name || fields[1] == "Z") return std::nullopt;
  const auto ticks = parse_unsigned(fields[index_after_name]);
  if (!ticks) return std::nullopt;
  const Time tick = Time(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK);
  return now_on(CLOCK_REALTIME) - now_on(CLOCK_BOOTTIME) +
         tick * static_cast<std::int64_t>(*ticks + 1);
}

std::vector<std::string> values_of(std::string_view flag, std::string_view command_line) {
  std::vector<std::string> values;
  std::string_view before;
  for (const std::string_view word : split(command_line, '\0')) {
    if (before == flag) values.emplace_back(word);
    if (const auto [name, value] = cut(word, '='); name == flag && !value.empty())
      values.emplace_back(value);
    before = word;
  }
  return values;
}

std::vector<std::string> resolvers_in(const std::string& file) {
  const std::string text(without_byte_order_mark(text_of(file)));
  simdjson::dom::parser parser;
  simdjson::dom::array list;
  if (parser.parse(text)["dns"].get(list) != simdjson::SUCCESS) return {};
  std::vector<std::string> resolvers;
  for (const auto item : list) {
    if (std::string_view address; item.get(address) == simdjson::SUCCESS)
      resolvers.emplace_back(address);
  }
  return resolvers;
}

}  // namespace

DockerDaemon DockerDaemon::find() {
  std::optional<Time> start;
  std::string command_line;
  std::error_code harmless;
  for (const auto& entry : fs::directory_iterator("/proc", harmless)) {
    if (!parse_unsigned(entry.path().filename().string()) || !is_our_daemon(entry)) continue;
    // Of several, the oldest has seen the fewest edits.
    if (const auto started = start_of(entry); started && (!start || *started < *start)) {
      start = started;
      command_line = text_of(entry.path() / "cmdline");
    }
  }
  // Where /proc hides other users' processes.
  if (!start) start = last_change("/run/docker.pid");

  DockerDaemon daemon{.resolvers = values_of("--dns", command_line)};
  if (const auto files = values_of("--config-file", command_line); !files.empty())
    daemon.config_file = files.back();
  if (!daemon.resolvers.empty()) return daemon;
  daemon.resolvers = resolvers_in(daemon.config_file);
  daemon.needs_restart =
      !daemon.resolvers.empty() && (!start || last_change(daemon.config_file) > start);
  return daemon;
}

}  // namespace postern
