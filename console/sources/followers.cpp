#include "console/sources/followers.hpp"

#include <algorithm>
#include <functional>
#include <stdexcept>
#include <thread>
#include <utility>

#include "base/json/json.hpp"
#include "proxy/control/socket.hpp"

namespace postern::console {
namespace {

constexpr std::size_t max_old_logs = 8;

std::string time_in(std::string_view line) {
  const auto document = json::Document::parse(line);
  return document ? std::string(document->root()["time"].text()) : "";
}

}  // namespace

void Followers::catch_up(const std::vector<Instance>& instances) {
  if (!std::exchange(has_begun_, true)) pass_over_old_logs(instances);
  // Runs share a log if the configuration names one. Its new records are then of one that is
  // running.
  for (const bool is_running : {true, false}) {
    for (const Instance& instance : instances) {
      if (instance.is_running != is_running || ended_.contains(instance.id)) continue;
      std::error_code missing;
      if (std::filesystem::is_regular_file(instance.audit_log, missing)) {
        read_file(instance);
      } else if (instance.is_server && instance.is_running && instance.audit_log.empty()) {
        follow_socket(instance);
      }
      if (instance.is_running || instance.is_server) continue;
      ended_.insert(instance.id);
      if (instance.audit_log.parent_path().filename() == "logs" &&
          std::filesystem::equivalent(instance.audit_log.parent_path(), instance.state_dir / "logs",
                                      missing))
        files_.erase(instance.audit_log);
    }
  }
}

// A search still reads them.
void Followers::pass_over_old_logs(const std::vector<Instance>& instances) {
  std::multimap<std::filesystem::file_time_type, const Instance*, std::greater<>> by_age;
  for (const Instance& instance : instances) {
    std::error_code missing;
    const auto written = std::filesystem::last_write_time(instance.audit_log, missing);
    if (!missing && !instance.is_running && !instance.is_server) by_age.emplace(written, &instance);
  }
  const auto charted = std::filesystem::file_time_type::clock::now() -
                       RecentRows::bucket_length * RecentRows::bucket_count;
  std::size_t count = 0;
  for (const auto& [written, instance] : by_age) {
    if (++count <= max_old_logs || written > charted) continue;
    ended_.insert(instance->id);
    rows_->note_gap("");
  }
}

void Followers::read_file(const Instance& instance) {
  LogTail& tail = files_.try_emplace(instance.audit_log, instance.audit_log).first->second;
  std::string first_time;
  const bool has_skipped = tail.read_new([&](std::string_view line) {
    if (first_time.empty()) first_time = time_in(line);
    rows_->add_line(line, instance);
  });
  if (has_skipped) rows_->note_gap(first_time);
}

// The thread cannot be interrupted, so it owns all that it uses.
void Followers::follow_socket(const Instance& instance) {
  auto& follower = sockets_[instance.id];
  if (!follower) follower = std::make_shared<SocketFollower>();
  if (follower->is_connected.exchange(true)) return;
  std::thread([follower, instance, rows = rows_] {
    // The server starts with its recent records, which an earlier connection may have brought.
    const std::string seen = follower->last_time;
    try {
      ask_server(instance.state_dir, "follow", [&](std::string_view line) {
        const std::string time = time_in(line);
        if (time > seen) rows->add_line(line, instance);
        follower->last_time = std::max(follower->last_time, time);
      });
    } catch (const std::runtime_error&) {
      rows->note_gap("");
    }
    follower->is_connected = false;
  }).detach();
}

}  // namespace postern::console
