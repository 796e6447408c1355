#include "proxy/state/local_quotas.hpp"

#include <random>
#include <stdexcept>
#include <utility>

#include "proxy/telemetry/health.hpp"

namespace postern {
namespace {

constexpr std::chrono::seconds time_between_retries{1};
constexpr unsigned max_conflicts = 40;

}  // namespace

LocalQuotas::LocalQuotas(const std::filesystem::path& state_dir, Health& health)
    : file_(state_dir / "quotas.json"), health_(health) {
  read_quota_file(file_);
}

void LocalQuotas::take(const QuotaDemand& demand, std::function<void(QuotaAnswer)> done) {
  enqueue({.demand = demand, .done = std::move(done)});
}

void LocalQuotas::give_back(std::vector<QuotaRefund> refunds) {
  enqueue({.refunds = std::move(refunds)});
}

void LocalQuotas::enqueue(Change change) {
  const std::scoped_lock lock(mutex_);
  if (!is_stopping_ && !thread_.joinable()) thread_ = std::thread([this] { keep_saving(); });
  queue_.push_back(std::move(change));
  changed_.notify_one();
}

void LocalQuotas::stop() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
    changed_.notify_one();
  }
  if (thread_.joinable()) thread_.join();
}

void LocalQuotas::keep_saving() {
  const auto has_news = [this] { return is_stopping_ || !queue_.empty(); };
  for (bool is_failing = false;;) {
    std::unique_lock lock(mutex_);
    if (is_failing) {
      changed_.wait_for(lock, time_between_retries, has_news);
    } else {
      changed_.wait(lock, has_news);
    }
    if (is_stopping_ && queue_.empty()) return;
    auto batch = std::exchange(queue_, {});
    lock.unlock();
    is_failing = !save(batch, is_failing);
    for (Change& change : batch) {
      if (change.done) change.done(is_failing ? QuotaAnswer{} : std::move(change.answer));
    }
  }
}

bool LocalQuotas::save(std::vector<Change>& batch, bool must_write) {
  bool is_saved = false;
  try {
    if (!lock_) lock_.emplace(std::filesystem::path(file_).replace_extension("lock"));
    for (unsigned tries = 1; !try_to_save(batch, must_write); ++tries) {
      if (tries == max_conflicts) throw std::runtime_error("other processes keep writing them");
      std::this_thread::sleep_for(Duration(std::random_device()() % (10 * tries)));
    }
    is_saved = true;
    health_.recover("quotas");
  } catch (const std::runtime_error& error) {
    health_.fail("quotas", std::string("they cannot be saved: ") + error.what());
  }
  if (lock_) lock_->end_turn();
  return is_saved;
}

// False if another process came between.
bool LocalQuotas::try_to_save(std::vector<Change>& batch, bool must_write) {
  lock_->wait_for_turn();
  BudgetTransaction transaction(file_);
  const QuotaCounts before = read_quota_file(file_);
  const auto now =
      std::chrono::floor<Duration>(std::chrono::system_clock::now()).time_since_epoch().count();
  QuotaCounts counts = before;
  drop_ended_periods(counts, now);
  for (Change& change : batch) {
    for (const QuotaRefund& refund : change.refunds) give_back_to(counts, refund);
    if (change.done) change.answer = take_from(counts, change.demand, now);
  }
  return (counts == before && !must_write) || transaction.commit(format_quota_file(counts));
}

}  // namespace postern
