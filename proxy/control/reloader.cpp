#include "proxy/control/reloader.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "config/changes.hpp"
#include "config/last_good.hpp"
#include "config/read_confinement.hpp"
#include "proxy/control/socket.hpp"
#include "proxy/state/secret_store.hpp"
#include "proxy/telemetry/record.hpp"

namespace postern {
namespace {

constexpr Metric reloads{"postern_reloads_total", "Reloads, by result."};
constexpr Metric last_reload{"postern_last_reload_successful",
                             "0 while the files on disk are not the ones in force."};
constexpr Metric stale_workload{
    "postern_workload_stale",
    "1 while a workload's files are refused, and it keeps its last good ones."};
constexpr std::chrono::milliseconds look_interval{100};  // And up to one tick more.
// How many looks a request waits for a writer to finish.
constexpr int max_looks = 20;

auto digests_of_root_files(const Settings& settings) {
  std::map<std::filesystem::path, std::optional<std::size_t>> digests;
  for (const auto& file : settings.upstream.ca) {
    std::error_code absent;
    const auto text =
        std::filesystem::is_regular_file(file, absent) ? read_whole(file) : std::nullopt;
    digests[file] = text ? std::optional(std::hash<std::string>()(*text)) : std::nullopt;
  }
  return digests;
}

ReloadReport with_changes(ReloadReport report, const Snapshot& before, const Snapshot& after) {
  if (!report.is_applied) return report;
  for (auto& line : describe_changes(before, after)) report.lines.push_back(std::move(line));
  return report;
}

// Makes the workloads that have those credentials stale. Null if one belongs to none of them.
std::shared_ptr<const Snapshot> apart_from(const SecretStore::Failures& failures,
                                           const Snapshot& next, const Snapshot& running) {
  std::vector<std::string> names;
  for (const auto& [credential, error] : failures) {
    const auto holders = holders_of(*credential, next);
    if (holders.empty()) return nullptr;
    names.insert(names.end(), holders.begin(), holders.end());
  }
  auto kept = std::make_shared<Snapshot>(next);
  keep_last_good(*kept, running, names);
  return kept;
}

}  // namespace

std::string ReloadReport::conclusion() const {
  if (!is_applied) return "not reloaded: what was in force stays so";
  if (stale_workloads.empty()) return "reloaded";
  const bool is_one = stale_workloads.size() == 1;
  return fmt::format("{}the workload{} {}, which keep{} last good files", reloaded_in_part,
                     is_one ? "" : "s", join(stale_workloads, ", "), is_one ? "s its" : " their");
}

Reloader::Reloader(std::shared_ptr<const Snapshot> snapshot, Metrics& metrics, AuditLog& audit_log,
                   SecretStore& secrets, Steps steps)
    : snapshot_(std::move(snapshot)),
      metrics_(metrics),
      audit_log_(audit_log),
      secrets_(secrets),
      steps_(std::move(steps)),
      root_files_(digests_of_root_files(snapshot_->settings)),
      successes_(metrics.counter(reloads, {{"result", "success"}})),
      failures_(metrics.counter(reloads, {{"result", "failure"}})),
      is_current_(metrics.gauge(last_reload)),
      // A sandbox must not be able to bring a reload about.
      watcher_(snapshot_->inputs, !confines_a_command(snapshot_->flags)) {
  is_current_.set(snapshot_->stale_workloads.empty() ? 1 : 0);
  show_stale_workloads(*snapshot_);
  thread_.spawn([this] { return run(); });
}

void Reloader::request(Deliver deliver) {
  thread_.post([this, deliver = std::move(deliver)] {
    if (has_stood_down_) return deliver({false, {std::string(ask_again)}});
    waiting_.push_back(deliver);
    requested_.notify();
  });
}

void Reloader::request_if_changed() {
  thread_.post([this] {
    if (!watcher_.is_as_read()) request([](const ReloadReport& /*it is logged*/) {});
  });
}

void Reloader::stand_down() {
  thread_.post([this] {
    has_stood_down_ = true;
    for (auto& deliver : std::exchange(waiting_, {})) request(std::move(deliver));
  });
}

void Reloader::adopt(MakeSnapshot make, std::function<void()> on_installed) {
  thread_.post([this, make = std::move(make), on_installed = std::move(on_installed)] {
    snapshot_ = make(*snapshot_);
    SecretStore::Failures read_as_expired;
    secrets_.commit(secrets_.stage(*snapshot_, read_as_expired));
    steps_.install(snapshot_);
    on_installed();
  });
}

Task<> Reloader::run() {
  auto last_reported = snapshot_;
  for (int looks = 0;;) {
    co_await wait_until(watcher_.is_watching() ? Clock::now() + look_interval : never, &requested_);
    if (has_stood_down_) co_return;
    steps_.look();
    const bool has_changed = watcher_.has_settled_change() && snapshot_->settings.watch;
    if (waiting_.empty() && !has_changed) continue;
    const auto unfinished = watcher_.unfinished();
    if (unfinished && (waiting_.empty() || ++looks < max_looks)) continue;
    looks = 0;
    const auto before = snapshot_;
    const auto report =
        unfinished ? ReloadReport{false, {unfinished->string() + " is still being written"}}
                   : reload();
    show_stale_workloads(*before);
    announce(with_changes(report, *before, *snapshot_));
    if (waiting_.empty()) continue;
    // Whoever saves a file and then asks should hear of the change, though the watcher came first.
    const auto answer = with_changes(report, *std::exchange(last_reported, snapshot_), *snapshot_);
    for (const auto& deliver : std::exchange(waiting_, {})) deliver(answer);
  }
}

ReloadReport Reloader::reload() {
  Diagnostics diagnostics;
  const auto next = load_snapshot(snapshot_->flags, diagnostics, snapshot_.get());
  watcher_.watch(diagnostics.inputs());
  if (!watcher_.is_as_read() || watcher_.unfinished()) {
    watcher_.forget_stamps();
    return {false, {"a file changed while it was being read"}};
  }
  ReloadReport report{.lines = lines_to_show(diagnostics, snapshot_->flags)};
  if (!next) return report;
  auto applied = apply(next, report.lines);
  if (!applied) return report;
  snapshot_ = std::move(applied);
  report.is_applied = true;
  report.stale_workloads = snapshot_->stale_workloads;
  for (const auto& [file, digest] : digests_of_root_files(snapshot_->settings)) {
    if (digest == root_files_[file]) continue;
    report.lines.push_back(fmt::format(
        "not applied: {} has changed, and the old CA stays in use until a restart", file.string()));
  }
  return report;
}

// Gives what it has put in force, or null if it has changed nothing.
std::shared_ptr<const Snapshot> Reloader::apply(std::shared_ptr<const Snapshot> next,
                                                std::vector<std::string>& lines) {
  SecretStore::Failures failures;
  const auto secrets = secrets_.stage(*next, failures);
  // A sandbox goes on, and only the calls that need such a credential are refused. So does a pod,
  // which cannot be given a new Secret while it runs, and must take revocations.
  if (!failures.empty() && next->settings.project.empty() && next->settings.pod.empty()) {
    for (const auto& [credential, error] : failures) lines.push_back(error);
    next = apart_from(failures, *next, *snapshot_);
    if (!next) return nullptr;
  }
  std::function<void()> commit;
  try {
    commit = steps_.prepare(next, lines);
  } catch (const std::runtime_error& error) {
    lines.emplace_back(error.what());
    return nullptr;
  }

  // Nothing below can fail.
  secrets_.commit(secrets);
  commit();
  steps_.install(next);
  return next;
}

// A workload that is gone is not stale.
void Reloader::show_stale_workloads(const Snapshot& before) {
  const auto show = [&](const std::string& name) {
    metrics_.gauge(stale_workload, {{"workload", name}})
        .set(static_cast<double>(std::ranges::count(snapshot_->stale_workloads, name)));
  };
  for (const auto& name : before.stale_workloads) show(name);
  for (const auto& workload : snapshot_->settings.workloads) show(workload.name);
}

void Reloader::announce(const ReloadReport& report) {
  (report.is_whole() ? successes_ : failures_).add();
  is_current_.set(report.is_whole() ? 1 : 0);
  std::string record;
  append_audit_line(
      record, {report.is_whole(), snapshot_->policy_version, report.lines, report.stale_workloads},
      std::chrono::system_clock::now());
  audit_log_.write(record);
  const auto log = report.is_whole() ? log_info : log_error;
  for (const auto& line : report.lines) log(line);
  log(report.conclusion());
}

}  // namespace postern
