#include "proxy/taints/account.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/log.hpp"
#include "config/taints.hpp"
#include "proxy/taints/replication.hpp"
#include "proxy/telemetry/audit_log.hpp"
#include "proxy/telemetry/record.hpp"

namespace postern {
namespace {

constexpr Metric tainted_gauge{"postern_tainted", "1 while the workload has the taint."};
constexpr Metric changes_seen{"postern_taint_changes_total",
                              "Taints that a workload has got, and that were cleared."};
constexpr Metric failed_saves{"postern_taint_save_failures_total",
                              "Responses that were withheld because their taint was not saved."};

std::vector<TaintChange> additions_of(std::vector<Taint> taints) {
  std::vector<TaintChange> changes;
  changes.reserve(taints.size());
  for (Taint& taint : taints) changes.push_back(TaintChange::adding(std::move(taint)));
  return changes;
}

}  // namespace

TaintAccount::TaintAccount(const TaintServices& services, std::string workload, std::string account)
    : services_(services), workload_(std::move(workload)), account_(std::move(account)) {
  read_file();
}

void TaintAccount::attach(WorkloadState& state) {
  const std::lock_guard lock(mutex_);
  state_ = &state;
}

Taints::List TaintAccount::held() const {
  const std::lock_guard lock(mutex_);
  return held_;
}

TaintLedger TaintAccount::ledger() const {
  const std::lock_guard lock(mutex_);
  return ledger_;
}

// Whoever finds the counter moved waits here until the generation has moved too.
void TaintAccount::catch_up() {
  if (!services_.counter || services_.counter->value() == seen_) return;
  const std::lock_guard lock(mutex_);
  if (services_.counter->value() != seen_) read_file_locked();
}

void TaintAccount::read_file() {
  const std::lock_guard lock(mutex_);
  read_file_locked();
}

// After a failure, each look at the counter tries again.
void TaintAccount::read_file_locked() {
  const std::int64_t before = services_.counter ? services_.counter->value() : 0;
  std::string fault;
  try {
    take_in(services_.folder.read(account_));
  } catch (const std::runtime_error& error) {
    fault = error.what();
  }
  if (!fault.empty() && fault_.empty() && state_ != nullptr)
    log_error(fmt::format("the workload '{}' is refused everything: {}", workload_, fault));
  fault_ = std::move(fault);
  publish();
  seen_ = fault_.empty() ? before : -1;
}

bool TaintAccount::take_in(const TaintLedger& other) {
  for (const auto& [name, mark] : other.marks) {
    const auto own = ledger_.marks.find(name);
    if (own != ledger_.marks.end() && own->second.epoch >= mark.epoch) continue;
    services_.metrics.gauge(tainted_gauge, {{"workload", workload_}, {"taint", name}})
        .set(mark.is_held() ? 1 : 0);
    if (state_ != nullptr && (mark.is_held() || ledger_.holds(name))) report(mark);
  }
  return ledger_.merge(other);
}

void TaintAccount::publish() {
  std::vector<Taint> taints = ledger_.held();
  for (const std::string& name : starting_) {
    if (!ledger_.holds(name)) taints.push_back({.name = name});
  }
  if (!fault_.empty()) taints.push_back({.name = std::string(unreadable_taints)});
  std::ranges::sort(taints, {}, &Taint::name);
  if (held_ ? *held_ == taints : taints.empty()) return;
  held_ = taints.empty() ? nullptr : std::make_shared<const std::vector<Taint>>(std::move(taints));
  if (state_ != nullptr) state_->narrow();
}

void TaintAccount::report(const TaintMark& mark) const {
  const Taint& taint = mark.taint;
  const std::string action = mark.is_held() ? "added" : "cleared";
  services_.metrics
      .counter(changes_seen, {{"workload", workload_}, {"taint", taint.name}, {"action", action}})
      .add();
  EventRecord record{"taint",
                     workload_,
                     {{"action", action},
                      {"taint", taint.name},
                      {"request", taint.request},
                      {"policy", taint.entry},
                      {"binary", taint.binary},
                      {"method", taint.method},
                      {"host", taint.host},
                      {"path", taint.path},
                      {"user", mark.cleared_by}}};
  if (taint.port != 0) record.fields.push_back({"port", std::uint64_t{taint.port}});
  std::string line;
  append_audit_line(line, record, std::chrono::system_clock::now());
  services_.audit_log.write(line);
}

bool TaintAccount::is_saved(const std::vector<TaintChange>& changes) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::all_of(changes, [&](const TaintChange& change) {
    const std::string& name = change.mark.taint.name;
    const auto saved = saved_.find(name);
    return saved != saved_.end() && saved->second == ledger_.marks.at(name).epoch;
  });
}

void TaintAccount::save(const std::vector<TaintChange>& changes) {
  const TaintLedger known = ledger();
  const TaintLedger written = services_.folder.update(account_, [&](TaintLedger& ledger) {
    ledger.merge(known);
    for (const TaintChange& change : changes) ledger.apply(change);
  });
  const std::lock_guard lock(mutex_);
  take_in(written);
  publish();
  for (const auto& [name, mark] : written.marks) {
    if (mark.is_held()) saved_[name] = mark.epoch;
  }
}

Refusal TaintAccount::not_saved(std::string_view why) const {
  log_error(fmt::format("a taint of the workload '{}' cannot be saved: {}", workload_, why));
  services_.metrics.counter(failed_saves, {{"workload", workload_}}).add();
  return {Reason::store_unavailable,
          "the response is withheld, since its taint cannot be saved; postern's log says why"};
}

Future<std::optional<Refusal>> TaintAccount::add(std::vector<Taint> taints) {
  catch_up();
  auto changes = additions_of(std::move(taints));
  if (services_.replication == nullptr && is_saved(changes)) return nullptr;
  Saved saved = make_future<std::optional<Refusal>>();
  if (services_.replication != nullptr) {
    add_to_store(changes, saved);
    return saved;
  }
  const bool is_posted = services_.offload([this, changes = std::move(changes), saved] {
    try {
      if (!is_saved(changes)) save(changes);
      saved->set(std::nullopt);
    } catch (const std::runtime_error& error) {
      saved->set(not_saved(error.what()));
    }
  });
  if (!is_posted) saved->set(not_saved("too many are waiting"));
  return saved;
}

// Each response asks, since the taint may have been cleared elsewhere. The file is written too, so
// that a store which loses its data gets it back.
void TaintAccount::add_to_store(const std::vector<TaintChange>& changes, const Saved& saved) {
  services_.replication->update(
      account_, ledger(), changes, [this, changes, saved](Result<TaintLedger, std::string> stored) {
        if (!stored) return saved->set(not_saved(stored.error()));
        take_in_from_store(*stored);
        // It is queued behind the write of the file.
        if (is_saved(changes) || !services_.offload([saved] { saved->set(std::nullopt); }))
          saved->set(std::nullopt);
      });
}

void TaintAccount::take_in_from_store(const TaintLedger& stored) {
  {
    const std::lock_guard lock(mutex_);
    if (!take_in(stored)) return;
    publish();
  }
  services_.offload([this] {
    try {
      save({});
    } catch (const std::runtime_error& error) {
      log_warning(
          fmt::format("only the store has the taints of '{}': {}", workload_, error.what()));
    }
  });
}

Future<bool> TaintAccount::synchronize() { return is_replicated_ ? read_store() : nullptr; }

Future<bool> TaintAccount::read_store() {
  auto done = make_future<bool>();
  services_.replication->read(account_, [this, done](Result<TaintLedger, std::string> stored) {
    if (!stored) return done->set(false);
    take_in_from_store(*stored);
    const TaintLedger known = ledger();
    const auto is_missing = [&](const auto& own) {
      return stored->marks[own.first].epoch < own.second.epoch;
    };
    if (std::ranges::any_of(known.marks, is_missing))
      services_.replication->update(account_, known, {}, [](const auto& /*tried again*/) {});
    done->set(true);
  });
  return done;
}

std::optional<std::string> TaintAccount::follow(const Workload& workload) {
  is_replicated_ = services_.replication != nullptr && names_taints(workload);
  std::vector<Taint> missing;
  {
    const std::lock_guard lock(mutex_);
    starting_ = starting_taints(workload);
    publish();
    if (!fault_.empty()) return fault_;
    for (const std::string& name : starting_) {
      if (!ledger_.holds(name)) missing.push_back({.name = name});
    }
  }
  try {
    if (!services_.counter && names_taints(workload)) services_.folder.open_counter();
    const auto changes = additions_of(std::move(missing));
    if (!changes.empty()) save(changes);
    if (!changes.empty() && services_.replication != nullptr)
      add_to_store(changes, make_future<std::optional<Refusal>>());
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  if (services_.replication != nullptr) read_store();
  return std::nullopt;
}

}  // namespace postern
