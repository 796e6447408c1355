// A server's stores of approvals, and the thread that does their slow work.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "proxy/state/approval_notifier.hpp"
#include "proxy/state/approval_store.hpp"

namespace postern {

class AuditLog;
class Metrics;

namespace approvals {

// Any thread may use it.
class Service {
 public:
  explicit Service(const Settings& settings);
  ~Service();

  // Before the first store is opened. Both must outlive this.
  void report_to(AuditLog& log, Metrics& metrics);
  // The same for as long as this lives. `on_narrowed` is called on this one's thread.
  Store& open(const std::string& account, std::function<void()> on_narrowed);
  void post(std::function<void()> work);

 private:
  void run(const std::stop_token& stop);
  std::vector<Store*> stores();
  void on_question(const Question& question, const ApprovalSettings& settings);
  void on_event(const Event& event) const;

  std::filesystem::path state_dir_;
  AuditLog* log_ = nullptr;
  Metrics* metrics_ = nullptr;
  Notifier notifier_;
  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::deque<std::function<void()>> work_;
  std::map<std::string, std::unique_ptr<Store>> stores_;
  std::jthread thread_;
};

}  // namespace approvals
}  // namespace postern
