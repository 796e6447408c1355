// The Prometheus registry. Looking a series up takes a lock, so the request path keeps the handles.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "filters/metric.hpp"

namespace prometheus {
class Counter;
class Gauge;
class Histogram;
}  // namespace prometheus

namespace postern {

using Labels = std::map<std::string, std::string>;

// Handles live as long as their Metrics, and any thread may use them.
struct Counter {
  prometheus::Counter* series;
  void add(double amount = 1) const;
};

struct Gauge {
  prometheus::Gauge* series;
  void set(double value) const;
};

// Gathers observations on one thread, until flush().
class Histogram {
 public:
  Histogram(prometheus::Histogram& series, std::span<const double> bounds)
      : series_(&series), bounds_(bounds), counts_(bounds.size() + 1) {}
  void observe(double value);
  void flush();

 private:
  prometheus::Histogram* series_;
  std::span<const double> bounds_;
  std::vector<double> counts_;
  double sum_ = 0;
};

class Metrics {
 public:
  static constexpr std::size_t max_series_per_workload = 500;

  Metrics();
  ~Metrics();

  Counter counter(const Metric& metric, const Labels& labels = {});
  // For labels whose values the workload has `chosen`. Past its share of series, they are "other".
  Counter capped_counter(const Metric& metric, std::string_view workload, Labels fixed,
                         const Labels& chosen);
  Gauge gauge(const Metric& metric, const Labels& labels = {});
  Histogram histogram(const Metric& metric, std::span<const double> bounds);
  std::string render() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace postern
