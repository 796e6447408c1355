// Answers DNS queries from what postern already knows. It has no way to ask another server, so no
// query can carry anything out.
#pragma once

#include <string>
#include <vector>

#include "config/snapshot.hpp"
#include "proxy/dns/message.hpp"
#include "proxy/state/dns_map.hpp"
#include "proxy/telemetry/metrics.hpp"

namespace postern {

// All workers share one.
class DnsResponder {
 public:
  DnsResponder(const Settings& settings, Metrics& metrics);

  // Empty if the message deserves no reply.
  std::string reply(std::string_view message, const IpAddress& source, const Snapshot& snapshot);
  DnsMap& map() { return map_; }

 private:
  DnsAnswer answer(const DnsQuestion& question, const IpAddress& source, const Snapshot& snapshot);

  DnsMap map_;
  std::vector<Counter> queries_;  // By result.
  Gauge names_;
};

}  // namespace postern
