// One workload's taints in one process. It keeps its copy in step with the state folder and the
// store, and has the workload's flows authorized again at each change.
#pragma once

#include <mutex>

#include "config/snapshot.hpp"
#include "filters/workload_state.hpp"
#include "proxy/taints/folder.hpp"

namespace postern {

class AuditLog;
class Metrics;
class TaintReplication;

// What the accounts of one process share.
struct TaintServices {
  TaintFolder folder;
  std::unique_ptr<ChangeCounter> counter;  // Null if the state folder cannot be written.
  TaintReplication* replication;           // Null without a store.
  AuditLog& audit_log;
  Metrics& metrics;
  std::function<bool(std::function<void()>)> offload;  // False if there is no room for the work.
};

// Any thread may use it.
class TaintAccount final : public Taints, public SharedState {
 public:
  TaintAccount(const TaintServices& services, std::string workload, std::string account);

  List held() const override;
  Future<std::optional<Refusal>> add(std::vector<Taint> taints) override;
  void catch_up() override;
  Future<bool> synchronize() override;

  // The state whose flows it binds.
  void attach(WorkloadState& state);
  // Takes on the workload's policy, and saves the taints that it has from its start. Blocks. It
  // gives what is wrong with the file, if anything is.
  std::optional<std::string> follow(const Workload& workload);
  // These read again without having seen the counter move.
  void read_file();
  Future<bool> read_store();

  const std::string& account() const { return account_; }

 private:
  using Saved = Future<std::optional<Refusal>>;

  bool is_saved(const std::vector<TaintChange>& changes) const;
  TaintLedger ledger() const;
  // With the lock held.
  void read_file_locked();
  bool take_in(const TaintLedger& other);
  void publish();
  void report(const TaintMark& mark) const;

  void save(const std::vector<TaintChange>& changes);
  void add_to_store(const std::vector<TaintChange>& changes, const Saved& saved);
  void take_in_from_store(const TaintLedger& stored);
  Refusal not_saved(std::string_view why) const;

  const TaintServices& services_;
  const std::string workload_;
  const std::string account_;
  std::atomic<std::int64_t> seen_ = -1;  // The counter, as it was before the file was last read.
  std::atomic<bool> is_replicated_ = false;

  mutable std::mutex mutex_;
  WorkloadState* state_ = nullptr;
  TaintLedger ledger_;
  TaintSet starting_;
  std::string fault_;  // Why the file cannot be read.
  List held_;
  // The epoch of each taint that this process has synced and announced. One that it has only read
  // may come from a process that was killed in between.
  std::map<std::string, std::uint64_t> saved_;
};

}  // namespace postern
