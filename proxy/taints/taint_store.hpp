// The taints of every workload of one process. Requests look for changes themselves; a thread
// looks too, so that idle flows are cut at once when another process adds a taint.
#pragma once

#include <list>
#include <thread>

#include "proxy/net/thread_pool.hpp"
#include "proxy/taints/account.hpp"
#include "proxy/taints/replication.hpp"

namespace postern {

// Any thread may use it.
class TaintStore {
 public:
  // `store` may be null. It must be stopped before this ends.
  TaintStore(const std::filesystem::path& state_dir, StoreClient* store, AuditLog& audit_log,
             Metrics& metrics);

  // It lasts as long as this does.
  TaintAccount& add_account(std::string workload, std::string account);

 private:
  std::vector<TaintAccount*> accounts();
  void watch(const std::stop_token& stop);
  bool offload(std::function<void()> work);

  std::optional<TaintReplication> replication_;
  TaintServices services_;
  std::mutex mutex_;
  std::list<TaintAccount> accounts_;
  std::once_flag has_writer_;
  std::optional<ThreadPool> writer_;  // Most processes never need it.
  std::jthread watcher_;
};

}  // namespace postern
