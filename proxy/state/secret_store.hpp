// The values of all credentials. A thread of its own, started with the first of them, fetches each
// again before it expires.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "filters/credentials/secrets.hpp"
#include "proxy/state/login_store.hpp"
#include "proxy/telemetry/metrics.hpp"

namespace postern {

class SecretStore final : public Secrets {
  struct Slot;
  class Thread;

 public:
  // Token endpoints are reached with these settings, which must outlive the store.
  SecretStore(const Settings& settings, Metrics& metrics);
  ~SecretStore();

  // A snapshot is taken in two steps, by one caller at a time.
  using Staged = std::vector<std::pair<std::shared_ptr<const Credential>, std::shared_ptr<Slot>>>;
  // Blocks while it fetches the credentials whose name or source is new, and changes nothing.
  // Throws std::runtime_error, naming each that has failed. Under `postern run` such a one reads as
  // expired instead, with an empty secret, until a reload can fetch it.
  Staged stage(const Snapshot& snapshot);
  // The same, but it tells of failures and does not throw. Such a credential reads as expired.
  // Among `workloads` it keeps the value that it had, if that goes to no new host.
  using Failures = std::vector<std::pair<const Credential*, std::string>>;
  Staged stage(const Snapshot& snapshot, Failures& failures);
  // Must come before any request sees that snapshot. A credential that it lacks is no longer
  // refreshed, and keeps its last value for the requests of older snapshots.
  void commit(const Staged& staged);

  Reading read(const Credential& credential) override;
  void when_fetched(const Credential& credential, std::function<void()> resume) override;
  Logins* logins() override { return &logins_; }

 private:
  struct Known {
    std::weak_ptr<const Credential> credential;
    std::shared_ptr<Slot> slot;
  };

  bool is_missing(const Slot& slot);
  void fall_back(Staged::value_type& failed);

  const Settings& settings_;
  Metrics& metrics_;
  LoginStore logins_;
  Staged committed_;
  std::mutex mutex_;  // For `known_`, and what each slot publishes.
  std::unordered_map<const Credential*, Known> known_;
  std::unique_ptr<Thread> thread_;
};

}  // namespace postern
