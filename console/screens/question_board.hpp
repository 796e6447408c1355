// The questions and grants of every state folder, as one list.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "base/json/write.hpp"
#include "console/http/parameters.hpp"
#include "console/sources/inventory.hpp"
#include "proxy/approvals/client.hpp"

namespace postern::console {

struct Posted : approvals::Listed {
  std::filesystem::path state_dir;
  // An id is short, and may be used again, or by another workload. This is only for this one.
  std::string key;
};

// Any thread may use it.
class QuestionBoard {
 public:
  explicit QuestionBoard(const Inventory& inventory) : inventory_(inventory) {}

  // With `seen`, the version of an earlier answer, it first waits a little for a change. Requests
  // are held for as long as somebody keeps asking.
  boost::json::object list(const Parameters& parameters);
  // To be called every so often.
  void stop_watching_if_unattended();

  // As it is now. Throws HttpError if it is gone.
  Posted find(const std::string& key, bool is_pending) const;
  // After an answer.
  void forget();

 private:
  using Clock = std::chrono::steady_clock;

  std::vector<Posted> gather(bool is_whole, std::vector<std::string>& problems) const;
  void refresh();

  const Inventory& inventory_;
  std::mutex mutex_;
  std::map<std::filesystem::path, Descriptor> watches_;
  Clock::time_point last_asked_;
  Clock::time_point last_glance_;
  Clock::time_point last_whole_;
  std::string questions_seen_;
  std::string listing_;  // JSON.
};

}  // namespace postern::console
