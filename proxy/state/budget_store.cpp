#include "proxy/state/budget_store.hpp"

#include <random>
#include <utility>

#include <fmt/core.h>

#include "base/log.hpp"
#include "proxy/state/budget_account.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds time_between_retries{1};
constexpr unsigned max_conflicts = 40;

Spending::Time time_now() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

}  // namespace

BudgetStore::BudgetStore(const fs::path& state_dir)
    : file_(state_dir / "budgets.json"), last_read_(read_budget_file(file_)) {}

void BudgetStore::reserve(std::shared_ptr<Reservation> reservation, std::function<void()> done) {
  enqueue({std::move(reservation), std::move(done)});
}

void BudgetStore::settle(std::shared_ptr<Reservation> reservation, std::uint64_t spent) {
  enqueue({std::move(reservation), nullptr, spent});
}

void BudgetStore::enqueue(Request request) {
  const std::scoped_lock lock(mutex_);
  if (!thread_.joinable())
    thread_ = std::jthread([this](const std::stop_token& stop) { keep_serving(stop); });
  requests_.push_back(std::move(request));
  has_requests_.notify_one();
}

void BudgetStore::keep_serving(const std::stop_token& stop) {
  const auto has_work = [this] { return !requests_.empty(); };
  for (bool is_last = false; !is_last;) {
    std::unique_lock lock(mutex_);
    if (is_failing_) {
      has_requests_.wait_for(lock, stop, time_between_retries, has_work);
    } else {
      has_requests_.wait(lock, stop, has_work);
    }
    is_last = stop.stop_requested();
    const Batch batch = std::exchange(requests_, {});
    lock.unlock();
    if (!batch.empty() || is_failing_) serve(batch);
    for (const Request& request : batch) {
      if (request.done) request.done();
    }
  }
}

void BudgetStore::serve(const Batch& batch) {
  try {
    if (!lock_) lock_.emplace(fs::path(file_).replace_extension("lock"));
    for (unsigned conflicts = 1; !try_to_save(batch); ++conflicts) {
      if (conflicts == max_conflicts) throw std::runtime_error("other processes keep writing them");
      std::this_thread::sleep_for(Duration(std::random_device()() % (10 * conflicts)));
    }
    is_failing_ = false;
  } catch (const std::runtime_error& error) {
    if (!std::exchange(is_failing_, true))
      log_error(fmt::format("budgets hold, but would not survive a restart: {}", error.what()));
    BudgetAccounts accounts = last_read_;
    // What this process cannot save, the others cannot see.
    shares_ = apply(batch, accounts, lock_ && lock_->is_shared());
  }
  if (lock_) lock_->end_turn();
}

// False if another process came between.
bool BudgetStore::try_to_save(const Batch& batch) {
  lock_->wait_for_turn();
  BudgetTransaction transaction(file_);
  BudgetAccounts accounts = last_read_ = read_budget_file(file_);
  Shares shares = apply(batch, accounts, false);
  if (accounts != last_read_ && !transaction.commit(format_budget_file(accounts))) return false;
  for (auto& [name, share] : shares) share.unsaved = {};
  std::erase_if(shares, [](const auto& one) { return one.second.held == HeldTokens{}; });
  shares_ = std::move(shares);
  last_read_ = std::move(accounts);
  return true;
}

// The calls of a process that was killed had been sent, so their input is spent.
void BudgetStore::release_dead(BudgetAccount& account) const {
  std::erase_if(account.held, [&](const auto& one) {
    if (!lock_ || one.first == lock_->own_id() || lock_->is_alive(one.first)) return false;
    charge(account, one.second.input, 0);
    return true;
  });
}

// Changes nothing of the book's own, so that it can be repeated after a conflict.
BudgetStore::Shares BudgetStore::apply(const Batch& batch, BudgetAccounts& accounts,
                                       bool must_refuse) const {
  const auto now = time_now();
  const std::int64_t own_id = lock_ ? lock_->own_id() : 0;
  const auto record = [&](BudgetAccount& account, const Share& share, const Spending& spent) {
    charge(account, spent.tokens, spent.calls);
    account.held[own_id] = share.held;
    if (share.held == HeldTokens{}) account.held.erase(own_id);
  };
  Shares shares = shares_;
  for (auto& [name, share] : shares) {
    renew_if_due(share.unsaved, share.per, now);
    record(open_account(accounts, name, share.per, now), share, share.unsaved);
  }
  for (const auto& [reservation, done, tokens] : batch) {
    if (!done && reservation->shortage) continue;
    Share& share = shares[reservation->account];
    share.per = reservation->budget.per;
    renew_if_due(share.unsaved, share.per, now);
    BudgetAccount& account = open_account(accounts, reservation->account, share.per, now);
    if (done) {
      release_dead(account);
      reservation->shortage = must_refuse ? Shortage{Shortage::Of::storage, {}}
                                          : find_shortage(account, reservation->budget, now);
      if (reservation->shortage) continue;
      share.held = {share.held.input + reservation->input, share.held.output + reservation->output};
    } else {
      share.held = {share.held.input - reservation->input, share.held.output - reservation->output};
    }
    const Spending spent{now, tokens, done ? 1U : 0U};
    share.unsaved.tokens += spent.tokens;
    share.unsaved.calls += spent.calls;
    record(account, share, spent);
  }
  return shares;
}

}  // namespace postern
