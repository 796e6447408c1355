// Brings each instance's new records to the recent rows: from its log where that is a file, and
// else from its control socket.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "console/sources/log_file.hpp"
#include "console/sources/recent_rows.hpp"

namespace postern::console {

// One thread at a time.
class Followers {
 public:
  explicit Followers(std::shared_ptr<RecentRows> rows) : rows_(std::move(rows)) {}

  void catch_up(const std::vector<Instance>& instances);

 private:
  struct SocketFollower {
    std::atomic<bool> is_connected = false;
    std::string last_time;  // Its thread's, while it is connected.
  };

  void pass_over_old_logs(const std::vector<Instance>& instances);
  void read_file(const Instance& instance);
  void follow_socket(const Instance& instance);

  std::shared_ptr<RecentRows> rows_;
  bool has_begun_ = false;
  std::set<std::string> ended_;  // Instances of which all has been read.
  std::map<std::filesystem::path, LogTail> files_;
  std::map<std::string, std::shared_ptr<SocketFollower>> sockets_;
};

}  // namespace postern::console
