// The made-up addresses that the DNS server has given out, by which a redirected connection gets
// its name. Addresses are drawn in turn from a range of 33 million, across restarts too, so one
// that is forgotten stands for nothing, and not for another name.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "config/limits.hpp"
#include "proxy/limits/rate_limiter.hpp"
#include "proxy/state/dns_journal.hpp"
#include "proxy/state/persistent_counter.hpp"

namespace postern {

// All workers share one.
class DnsMap {
 public:
  struct Asker {
    IpAddress source;
    std::string_view workload;
    // The range around an address, if the workload's policy means the real hosts in it.
    std::function<std::optional<IpRange>(const IpAddress&)> real_range = {};
  };

  DnsMap(const Limits& limits, const std::filesystem::path& counter_file);

  // The IPv4 address for this name. Nothing if the source has asked for too many new names.
  std::optional<IpAddress> address_for(const std::string& name, const Asker& asker,
                                       Deadline now = Clock::now());
  // Takes either family. An address means nothing to other workloads than the one that was given
  // it, but a client may well ask from one source and connect from another.
  std::optional<std::string> name_of(const IpAddress& address, const Asker& asker);
  std::size_t size() const;

  // For a successor: a journal of every answer so far, and of those to come until stop_sharing().
  // Throws std::system_error.
  Descriptor share();
  void stop_sharing();
  void inherit(Descriptor journal);

  // Never given to a name, and no host's.
  static IpAddress nameless();
  static IpAddress as_v6(const IpAddress& v4);

 private:
  struct Lease {
    IpAddress address;
    std::string name;
    IpAddress source;
    std::string workload;
  };
  using Leases = std::list<Lease>;  // The one that was used longest ago comes first.

  IpAddress unused_address(const Asker& asker);
  static std::string line_of(const Lease& lease);
  void read_journal();
  void add(Lease lease);
  void forget_oldest_of(IpAddress source);

  std::size_t most_;
  std::size_t most_per_source_;
  RateLimiter new_names_;
  PersistentCounter counter_;
  mutable std::mutex mutex_;
  std::optional<DnsJournal> journal_;
  bool is_sharing_ = false;
  std::map<IpAddress, Leases> by_source_;
  std::set<std::pair<std::size_t, IpAddress>> sources_by_size_;
  std::map<IpAddress, Leases::iterator> by_address_;
  std::map<std::pair<IpAddress, std::string_view>, Leases::iterator> by_name_;
};

}  // namespace postern
