// A chain that authorizes on another thread. The client may leave meanwhile, so the chain takes the
// call's parts with it, and they come back with its answer.
#pragma once

#include "filters/chain.hpp"
#include "filters/computation.hpp"

namespace postern {

// For a call off the worker. It has a clock and nothing else, and any thread may use it.
ExchangeControl& detached_exchange();

// About the most that judging so many bytes takes: decoded, copied for the parser, and unescaped.
constexpr std::size_t working_bytes(std::size_t weight) { return 3 * weight; }

class DetachedChain {
 public:
  // Until `reattach`, `parts` has no body, and copies of its request and its `info`.
  DetachedChain(std::unique_ptr<Chain> chain, std::shared_ptr<const ConnectionAdmission> admission,
                const CallParts& parts);

  Computation<Step>& answer() { return answer_; }
  // Once there is an answer.
  std::unique_ptr<Chain> reattach(const CallParts& parts, MessageGate& messages);

  bool is_outdated = false;  // By a reload, so the answer must not be used.

 private:
  struct Parts;

  std::shared_ptr<Parts> parts_;
  Computation<Step> answer_;
};

}  // namespace postern
