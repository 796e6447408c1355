// What postern remembers of one workload, outside any snapshot. A workload is an entry of
// `workloads`, or under `postern run` a project. proxy/state/workload_states.hpp keeps them.
#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "filters/future.hpp"

namespace postern {

// Each is declared by the filter that uses it, and guards itself.
class Approvals;
class Budgets;
class Cooldowns;
class OwnBranches;
class Quotas;
class Redirects;
class ResponseOwners;
class Taints;

// A part that other processes change too.
class SharedState {
 public:
  // Takes in what those of this machine have changed. It is one load from memory if they have not.
  virtual void catch_up() = 0;
  // The same for other machines, by a round trip that starts after this call. False if that has
  // failed, and null if there is nobody to ask.
  virtual Future<bool> synchronize() = 0;

 protected:
  ~SharedState() = default;
};

// Any thread may use it. `authorize` only reads it.
class WorkloadState {
 public:
  struct Parts {
    Budgets* budgets = nullptr;
    ResponseOwners* responses = nullptr;
    Cooldowns* cooldowns = nullptr;
    OwnBranches* branches = nullptr;
    Redirects* redirects = nullptr;
    Approvals* approvals = nullptr;
    Quotas* quotas = nullptr;
    Taints* taints = nullptr;
    SharedState* shared = nullptr;
  };

  WorkloadState(std::string account_name, Parts its_parts, std::function<void()> on_narrowed)
      : account(std::move(account_name)), parts(its_parts), on_narrowed_(std::move(on_narrowed)) {}

  // After a change that allows less: the workload's running flows are authorized again, as after a
  // reload.
  void narrow() {
    ++generation_;
    on_narrowed_();
  }
  std::uint64_t generation() const {
    if (parts.shared != nullptr) parts.shared->catch_up();
    return generation_;
  }

  const std::string account;  // What it is saved under, in the state folder.
  const Parts parts;

 private:
  std::function<void()> on_narrowed_;
  std::atomic<std::uint64_t> generation_ = 0;
};

}  // namespace postern
