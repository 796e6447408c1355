#include "proxy/control/reloader.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/log.hpp"
#include "config/changes.hpp"
#include "config/read_confinement.hpp"
#include "proxy/telemetry/record.hpp"

namespace postern {
namespace {

constexpr Metric reloads{"postern_reloads_total", "Reloads, by result."};
constexpr Metric last_reload{"postern_last_reload_successful",
                             "0 while the files on disk are not the ones in force."};
constexpr std::chrono::milliseconds look_interval{100};  // And up to one tick more.
// How many looks a request waits for a writer to finish.
constexpr int max_looks = 20;

auto digests_of_certificate_files(const Settings& settings) {
  auto files = settings.upstream.ca;
  files.push_back(settings.ca ? settings.ca->cert : settings.state_dir / "ca.crt");
  files.push_back(settings.ca ? settings.ca->key : settings.state_dir / "ca.key");
  std::map<std::filesystem::path, std::optional<std::size_t>> digests;
  for (const auto& file : files) {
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

}  // namespace

Reloader::Reloader(std::shared_ptr<const Snapshot> snapshot, Metrics& metrics, AuditLog& audit_log,
                   Apply apply)
    : snapshot_(std::move(snapshot)),
      audit_log_(audit_log),
      apply_(std::move(apply)),
      certificate_files_(digests_of_certificate_files(snapshot_->settings)),
      successes_(metrics.counter(reloads, {{"result", "success"}})),
      failures_(metrics.counter(reloads, {{"result", "failure"}})),
      is_current_(metrics.gauge(last_reload)),
      // A sandbox must not be able to bring a reload about.
      watcher_(snapshot_->inputs, !confines_a_command(snapshot_->flags)) {
  is_current_.set(1);
  thread_.spawn([this] { return run(); });
}

void Reloader::request(Deliver deliver) {
  thread_.post([this, deliver = std::move(deliver)] {
    waiting_.push_back(deliver);
    requested_.notify();
  });
}

Task<> Reloader::run() {
  auto last_reported = snapshot_;
  for (int looks = 0;;) {
    co_await wait_until(watcher_.is_watching() ? Clock::now() + look_interval : never, &requested_);
    const bool has_changed = watcher_.has_settled_change() && snapshot_->settings.watch;
    if (waiting_.empty() && !has_changed) continue;
    const auto unfinished = watcher_.unfinished();
    if (unfinished && (waiting_.empty() || ++looks < max_looks)) continue;
    looks = 0;
    const auto before = snapshot_;
    const auto report =
        unfinished ? ReloadReport{false, {unfinished->string() + " is still being written"}}
                   : reload();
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
  try {
    apply_(next);
  } catch (const std::runtime_error& error) {
    report.lines.emplace_back(error.what());
    return report;
  }
  snapshot_ = next;
  report.is_applied = true;
  for (const auto& [file, digest] : digests_of_certificate_files(next->settings)) {
    if (digest == certificate_files_[file]) continue;
    report.lines.push_back(fmt::format(
        "not applied: {} has changed, and the old CA stays in use until a restart", file.string()));
  }
  return report;
}

void Reloader::announce(const ReloadReport& report) {
  (report.is_applied ? successes_ : failures_).add();
  is_current_.set(report.is_applied ? 1 : 0);
  std::string record;
  append_audit_line(record, {report.is_applied, snapshot_->policy_version, report.lines},
                    std::chrono::system_clock::now());
  audit_log_.write(record);
  const auto log = report.is_applied ? log_info : log_error;
  for (const auto& line : report.lines) log(line);
  log(report.is_applied ? "reloaded" : "not reloaded: what was in force stays so");
}

}  // namespace postern
