#include "proxy/taints/taint_store.hpp"

#include <functional>

namespace postern {
namespace {

constexpr std::chrono::seconds recheck_interval{1};

// A state folder that cannot be written is an error only for a policy with taints.
std::unique_ptr<ChangeCounter> counter_if_possible(const std::filesystem::path& state_dir) {
  try {
    return TaintFolder(state_dir).open_counter();
  } catch (const std::runtime_error&) {
    return nullptr;
  }
}

}  // namespace

TaintStore::TaintStore(const std::filesystem::path& state_dir, StoreClient* store,
                       AuditLog& audit_log, Metrics& metrics)
    : services_{TaintFolder(state_dir),
                counter_if_possible(state_dir),
                store == nullptr ? nullptr : &replication_.emplace(*store),
                audit_log,
                metrics,
                std::bind_front(&TaintStore::offload, this)} {
  if (services_.counter) watcher_ = std::jthread(std::bind_front(&TaintStore::watch, this));
  if (!replication_) return;
  replication_->watch([this](std::optional<std::string_view> changed) {
    for (TaintAccount* one : accounts()) {
      if (!changed || one->account() == *changed) one->read_store();
    }
  });
}

TaintAccount& TaintStore::add_account(std::string workload, std::string account) {
  const std::lock_guard lock(mutex_);
  return accounts_.emplace_back(services_, std::move(workload), std::move(account));
}

std::vector<TaintAccount*> TaintStore::accounts() {
  const std::lock_guard lock(mutex_);
  std::vector<TaintAccount*> all;
  all.reserve(accounts_.size());
  for (TaintAccount& one : accounts_) all.push_back(&one);
  return all;
}

void TaintStore::watch(const std::stop_token& stop) {
  ChangeCounter& counter = *services_.counter;
  const std::stop_callback wake(stop, [&counter] { counter.increment(); });
  for (auto seen = counter.value(); !stop.stop_requested(); seen = counter.value()) {
    const bool is_orphaned = counter.is_orphaned();
    for (TaintAccount* one : accounts()) is_orphaned ? one->read_file() : one->catch_up();
    counter.wait(seen, recheck_interval);
  }
}

bool TaintStore::offload(std::function<void()> work) {
  std::call_once(has_writer_, [this] { writer_.emplace(); });
  return writer_ && writer_->post([work = std::move(work)](const auto& /*stop*/) { work(); });
}

}  // namespace postern
