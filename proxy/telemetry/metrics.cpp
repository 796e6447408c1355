#include "proxy/telemetry/metrics.hpp"

#include <mutex>
#include <set>

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "base/text.hpp"

namespace postern {
namespace {

constexpr std::size_t max_label_bytes = 256;

template <class Builder>
auto& family_of(Builder builder, const Metric& metric, prometheus::Registry& registry) {
  return builder.Name(std::string(metric.name)).Help(std::string(metric.help)).Register(registry);
}

}  // namespace

void Counter::add(double amount) const { series->Increment(amount); }
void Gauge::set(double value) const { series->Set(value); }

void Histogram::observe(double value) {
  ++counts_[std::lower_bound(bounds_.begin(), bounds_.end(), value) - bounds_.begin()];
  sum_ += value;
}

void Histogram::flush() {
  series_->ObserveMultiple(counts_, std::exchange(sum_, 0));
  std::fill(counts_.begin(), counts_.end(), 0);
}

struct Metrics::State {
  prometheus::Registry registry;
  std::mutex mutex;
  // By metric and workload.
  std::map<std::pair<std::string_view, std::string>, std::set<Labels>> capped;
};

Metrics::Metrics() : state_(std::make_unique<State>()) {}
Metrics::~Metrics() = default;

Counter Metrics::counter(const Metric& metric, const Labels& labels) {
  return {&family_of(prometheus::BuildCounter(), metric, state_->registry).Add(labels)};
}

Counter Metrics::capped_counter(const Metric& metric, std::string_view workload, Labels fixed,
                                const Labels& chosen) {
  Labels labels = std::move(fixed);
  labels["workload"] = workload;
  for (const auto& [name, value] : chosen)
    labels[name] = printable(std::string_view(value).substr(0, max_label_bytes));
  const std::lock_guard lock(state_->mutex);
  auto& known = state_->capped[{metric.name, std::string(workload)}];
  if (known.size() < max_series_per_workload) known.insert(labels);
  if (!known.contains(labels)) {
    for (const auto& [name, value] : chosen) labels[name] = "other";
  }
  return counter(metric, labels);
}

Gauge Metrics::gauge(const Metric& metric, const Labels& labels) {
  return {&family_of(prometheus::BuildGauge(), metric, state_->registry).Add(labels)};
}

Histogram Metrics::histogram(const Metric& metric, std::span<const double> bounds) {
  auto& family = family_of(prometheus::BuildHistogram(), metric, state_->registry);
  return {family.Add({}, std::vector(bounds.begin(), bounds.end())), bounds};
}

std::string Metrics::render() const {
  return prometheus::TextSerializer().Serialize(state_->registry.Collect());
}

}  // namespace postern
