// Nobody scrapes a server that has been taken over, so its successor counts in its place.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "proxy/telemetry/metrics.hpp"

namespace postern::takeover {

// The old server's side.
class CounterReport {
 public:
  // `scraped` is the last answer to /metrics, which Prometheus already has.
  CounterReport(const Metrics& metrics, std::string_view scraped);

  // A `count` line for each series that has grown since it was last reported or scraped.
  std::string take_lines();

 private:
  std::string advance_to(std::string_view exposition);

  const Metrics& metrics_;
  std::map<std::string, double, std::less<>> reported_;
};

// The successor's side. Takes such a line without its first word.
void add_reported_count(std::string_view line, Metrics& metrics);

}  // namespace postern::takeover
