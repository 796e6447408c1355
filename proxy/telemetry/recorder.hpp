// One worker's way to the audit log and the metrics.
#pragma once

#include <random>

#include "proxy/net/task_group.hpp"
#include "proxy/telemetry/audit_log.hpp"
#include "proxy/telemetry/record.hpp"

namespace postern {

// A request or tunnel that has yet to end. If it lasts, it gets an `open` record, so that the log
// shows it while it runs, and even if postern is killed.
class RunningFlow : public boost::intrusive::list_base_hook<
                        boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  virtual void record_open() = 0;

  const Deadline began = Clock::now();

 protected:
  ~RunningFlow() = default;
};

class Recorder {
 public:
  Recorder(AuditLog& log, Metrics& metrics);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() { durations_.flush(); }

  std::uint64_t new_id() { return ids_(); }
  // Until the flow is destroyed, or unlinks itself.
  void track(RunningFlow& flow);
  // In the metrics, for a flow that has ended.
  void count(const Record& record);
  void write(const Record& record, AuditLog::OnWritten on_written = {});

 private:
  struct Series {
    Counter requests;
    Counter sent;
    Counter received;
  };

  const Series& series_of(const Record& record);
  void count_refusal(const Record& record, Reason reason);
  void add(std::string_view workload, const MetricIncrement& increment);
  Task<> keep_flushing();
  Task<> record_lasting_flows();

  AuditLog& log_;
  Metrics& metrics_;
  std::mt19937_64 ids_;
  // By workload, policy, protocol and decision.
  std::map<std::tuple<std::string, std::string, std::string, Decision>, Series, std::less<>>
      series_;
  // Filters' counters, by metric, workload and labels. Those with a cap are not kept.
  std::map<std::string, Counter> counters_;
  std::string key_;
  Histogram durations_;
  Signal has_durations_;
  std::string line_;
  // The oldest first.
  boost::intrusive::list<RunningFlow, boost::intrusive::constant_time_size<false>> running_;
  Signal has_running_;
  TaskGroup tasks_;
};

}  // namespace postern
