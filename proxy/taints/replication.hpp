// Taints in the store that replicas share: a hash for each workload, with a field for each taint.
// Callbacks run on the store's thread.
#pragma once

#include <functional>

#include "proxy/taints/ledger.hpp"

namespace postern {

class StoreClient;

class TaintReplication {
 public:
  // The error is for the operator.
  using OnLedger = std::function<void(Result<TaintLedger, std::string>)>;

  explicit TaintReplication(StoreClient& store) : store_(store) {}

  // Each is one round trip, and gives what the store has afterwards.
  void read(const std::string& account, OnLedger done);
  // Merges `known` into the store's, and then applies the changes there, atomically.
  void update(const std::string& account, const TaintLedger& known,
              const std::vector<TaintChange>& changes, OnLedger done);
  // `on_change` gets an account whose taints have changed, or nothing if any may have.
  void watch(const std::function<void(std::optional<std::string_view>)>& on_change);

 private:
  StoreClient& store_;
};

}  // namespace postern
