#include "proxy/telemetry/recorder.hpp"

namespace postern {
namespace {

constexpr Metric requests{"postern_requests_total", "Requests and tunnels, by decision."};
constexpr Metric denials{"postern_denials_total", "Requests and tunnels that were refused."};
constexpr Metric upstream_errors{"postern_upstream_errors_total",
                                 "Allowed requests that failed on the origin's side."};
constexpr Metric body_bytes{"postern_bytes_total", "Body bytes that workloads sent and received."};
constexpr Metric duration{"postern_request_duration_seconds",
                          "From a request's head to the end of its response."};
constexpr auto duration_bounds =
    std::to_array<double>({0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 300});

constexpr std::chrono::seconds age_of_lasting_flow{1};

std::uint64_t random_seed() {
  std::random_device device;
  return std::uint64_t{device()} << 32 | device();
}

}  // namespace

Recorder::Recorder(AuditLog& log, Metrics& metrics)
    : log_(log),
      metrics_(metrics),
      ids_(random_seed()),
      durations_(metrics.histogram(duration, duration_bounds)) {
  tasks_.spawn(keep_flushing());
  tasks_.spawn(record_lasting_flows());
}

const Recorder::Series& Recorder::series_of(const Record& record) {
  const StreamInfo& info = record.info;
  const std::tuple key(record.workload, info.policy(), info.protocol, info.decision());
  if (const auto known = series_.find(key); known != series_.end()) return known->second;
  const std::string workload(record.workload);
  const Series series{
      metrics_.counter(requests, {{"workload", workload},
                                  {"policy", std::string(info.policy())},
                                  {"protocol", std::string(info.protocol)},
                                  {"decision", std::string(name_of(info.decision()))}}),
      metrics_.counter(body_bytes, {{"workload", workload}, {"direction", "sent"}}),
      metrics_.counter(body_bytes, {{"workload", workload}, {"direction", "received"}})};
  return series_.emplace(key, series).first->second;
}

void Recorder::count_refusal(const Record& record, Reason reason) {
  Labels labels{{"reason", std::string(name_of(reason))}};
  const std::string host = record.authority == nullptr ? "" : record.authority->host;
  if (is_upstream_failure(reason)) {
    metrics_.capped_counter(upstream_errors, record.workload, std::move(labels), {{"host", host}})
        .add();
  } else if (is_denial(reason) && record.info.decision() == Decision::deny) {
    metrics_
        .capped_counter(denials, record.workload, std::move(labels),
                        {{"host", host}, {"binary", record.caller->binary}})
        .add();
  }
}

void Recorder::add(std::string_view workload, const MetricIncrement& increment) {
  const auto amount = static_cast<double>(increment.amount);
  key_.assign(increment.metric->name).append(1, '\0').append(workload);
  for (const auto& label : increment.labels) key_.append(1, '\0').append(label.value);
  if (const auto known = counters_.find(key_); known != counters_.end())
    return known->second.add(amount);

  Labels fixed{{"workload", std::string(workload)}};
  Labels chosen;
  for (const auto& label : increment.labels)
    (label.is_chosen_by_workload ? chosen : fixed).emplace(label.name, label.value);
  if (!chosen.empty())
    return metrics_.capped_counter(*increment.metric, workload, fixed, chosen).add(amount);
  counters_.emplace(key_, metrics_.counter(*increment.metric, fixed)).first->second.add(amount);
}

void Recorder::count(const Record& record) {
  const Series& series = series_of(record);
  series.requests.add();
  if (record.traffic.sent > 0) series.sent.add(static_cast<double>(record.traffic.sent));
  if (record.traffic.received > 0)
    series.received.add(static_cast<double>(record.traffic.received));
  if (record.info.refusal()) count_refusal(record, record.info.refusal()->reason);
  for (const auto& increment : record.info.increments) add(record.workload, increment);
  if (record.status < 200) return;
  durations_.observe(std::chrono::duration<double>(record.duration).count());
  has_durations_.notify();
}

void Recorder::write(const Record& record, AuditLog::OnWritten on_written) {
  line_.clear();
  append_audit_line(line_, record, std::chrono::system_clock::now());
  const IpAddress& source = record.caller->source;
  if (record.is_refusal() && !on_written) return log_.write_refusal(source, line_);
  log_.write(source, line_, std::move(on_written));
}

void Recorder::track(RunningFlow& flow) {
  running_.push_back(flow);
  has_running_.notify();
}

Task<> Recorder::keep_flushing() {
  while (true) {
    co_await has_durations_;
    co_await wait_until(Clock::now() + tick);
    durations_.flush();
  }
}

Task<> Recorder::record_lasting_flows() {
  while (true) {
    if (running_.empty()) co_await has_running_;
    const Deadline oldest = running_.empty() ? Clock::now() : running_.front().began;
    co_await wait_until(oldest + age_of_lasting_flow);
    while (!running_.empty() && running_.front().began + age_of_lasting_flow <= Clock::now()) {
      RunningFlow& flow = running_.front();
      running_.pop_front();
      flow.record_open();
    }
  }
}

}  // namespace postern
