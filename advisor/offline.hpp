// A decision with no server: the same admission and the same chain, on a request that is all there.
#pragma once

#include <string>

#include "filters/pass.hpp"

namespace postern {

struct Probe {
  Caller caller;
  std::string method = "GET";
  std::string url;
  Headers headers;
  std::string body;
};

// Points into the snapshot.
struct Outcome {
  StreamInfo info;
  std::optional<Authority> authority;
  std::vector<const Endpoint*> endpoints;  // Those that were admitted.
  Target target;
};

class NoExchange final : public ExchangeControl {
  void wake() override {}
  void report(const StreamInfo& /*findings*/) override {}
};

// Runs the call's chain, with no more of the body to come. Unless `is_whole`, `body` is the start
// of one whose rest was streamed.
std::optional<Refusal> decide_on_known_body(Call& call, std::string_view body, bool is_whole);

// The error says why `probe.url` is not a URL.
Result<Outcome, std::string> decide_offline(const std::shared_ptr<const Snapshot>& snapshot,
                                            const Workload& workload, const Probe& probe);

}  // namespace postern
