// A decision with no server: the same admission and the same driver, on a request that is all
// there.
#pragma once

#include <string>

#include "filters/driver.hpp"
#include "filters/no_exchange.hpp"

namespace postern {

struct Probe {
  Caller caller;
  std::string method = "GET";
  std::string url;
  Headers headers;
  std::string body;
  TaintSet taints;  // Beside those that the policy gives from the start.
};

// Points into the snapshot.
struct Explanation {
  StreamInfo info;
  std::optional<Authority> authority;
  std::vector<const Endpoint*> endpoints;  // Those that were admitted.
  Target target;
};

// The error says why `probe.url` is not a URL.
Result<Explanation, std::string> decide_offline(const std::shared_ptr<const Snapshot>& snapshot,
                                                const Workload& workload, const Probe& probe);

}  // namespace postern
