// Ends a sandbox whose folder has grown too large. It measures again and again, since only root can
// set a quota.
#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "sandbox/native/system.hpp"

namespace postern::confine {

class FolderLimit {
 public:
  // `end` is called on another thread.
  FolderLimit(fs::path folder, std::uint64_t max_bytes, std::function<void()> end);

  bool was_passed() const { return was_passed_; }

 private:
  std::atomic<bool> was_passed_ = false;
  std::jthread thread_;
};

}  // namespace postern::confine
