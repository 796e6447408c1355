// Makes up requests that should get through a channel. Only the chain can say whether one does.
#pragma once

#include <functional>
#include <vector>

#include "advisor/authority/channel.hpp"
#include "advisor/offline.hpp"

namespace postern::authority {

// What a request should stay clear of, wherever it has a choice.
struct Obstacles {
  std::vector<SidedRule> rules;
  Endpoints paths;  // The paths of these.
  Endpoints hosts;  // The hosts of these.
};

// Offers `accept` a bounded number of requests, until it takes one. False if it took none.
bool offer_requests(const Channel& channel, const Obstacles& obstacles, Globs& globs,
                    const std::function<bool(const Probe&)>& accept);

std::optional<std::string> example_host(const Channel& channel, const Obstacles& obstacles,
                                        Globs& globs);
// A caller that fits each of these. `choice` counts through their binaries.
Caller example_caller(const std::vector<const Entry*>& entries, std::size_t choice);
// A name of letters, digits and a little punctuation.
std::optional<std::string> example_name(const TextSet& names);

}  // namespace postern::authority
