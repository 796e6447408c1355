// Keeps an ending server up until Prometheus has seen its denials. A short Job would otherwise be
// gone before its first scrape. It belongs to the thread of the admin listener.
#pragma once

#include <string>

#include "proxy/net/loop.hpp"
#include "proxy/net/task.hpp"
#include "proxy/telemetry/metrics.hpp"

namespace postern {

class LastScrape {
 public:
  // Only a scrape from another machine ends the wait, since the workload shares this one.
  void note(std::string_view metrics, bool is_from_outside);
  // The last answer to anybody.
  const std::string& text() const { return text_; }
  // True once the denials are as they were last scraped, or false at a signal to stop.
  Task<bool> await(const Metrics& metrics, SignalSet& signals);

 private:
  std::string text_;
  std::string scraped_denials_;
  Signal scraped_;
};

}  // namespace postern
