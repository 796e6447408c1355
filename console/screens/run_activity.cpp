#include "console/screens/run_activity.hpp"

#include <filesystem>

#include "policy/policy.hpp"
#include "proxy/runs/report.hpp"

namespace postern::console {

std::string RunActivity::of(const runs::Record& run) {
  const std::lock_guard lock(mutex_);
  if (!run.activity.empty()) {
    tallies_.erase({run.audit_log, run.started});
    return run.activity;
  }
  Tally& tally = tallies_[{run.audit_log, run.started}];
  std::error_code missing;
  if (!tally.until.empty() || !std::filesystem::is_regular_file(run.audit_log, missing))
    return serialize(tally.activity);
  if (run.ended != 0) tally.until = log_time(run.ended);
  if (!tally.log) {
    tally.log = std::make_unique<AuditFile>(
        run.audit_log, [&tally, since = log_time(run.started)](const AuditRecord& record) {
          static const Policy nothing_is_quiet;
          if (record.time >= since && record.time.substr(0, tally.until.size()) <= tally.until)
            tally.activity.add(record, nothing_is_quiet);
        });
  }
  tally.log->read_new();
  if (run.ended != 0) tally.log.reset();
  return serialize(tally.activity);
}

}  // namespace postern::console
