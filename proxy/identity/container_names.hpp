// The names that Docker and Podman give containers. An engine forgets a container when it ends, so
// it is asked while the container's first connection waits.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "proxy/net/thread_pool.hpp"

namespace postern {

// All workers share one.
class ContainerNames {
 public:
  // Empty if no engine knows that short id, or none has answered in time. Never blocks the worker.
  Task<std::string> name_of(std::string id);

 private:
  struct Entry {
    std::string name;
    Deadline asked;
    bool is_asking = false;
    bool is_answered = false;
    std::vector<std::function<void(bool)>> waiting;
  };

  Entry look_up(const std::string& id);
  void when_answered(const std::string& id, std::function<void(bool)> resume);
  void ask_engines(const std::string& id);

  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::size_t questions_ = 0;
  bool asks_podman_first_ = false;
  std::optional<ThreadPool> threads_;  // Most servers never see a container.
};

}  // namespace postern
