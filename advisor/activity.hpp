// What a workload did, summed up from its audit log.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "advisor/audit/record.hpp"

namespace postern {

// The texts are the workload's, so pass them through printable(). Each collection keeps its first
// `max_kinds` keys.
struct Activity {
  static constexpr std::size_t max_kinds = 1000;

  struct Tokens {
    std::uint64_t calls = 0, input = 0, cached = 0, output = 0;
    bool is_estimate = false;
  };
  struct Push {
    std::string repository;  // As in "github.com/acme/app".
    std::string ref;
    bool deletes = false;
    auto operator<=>(const Push&) const = default;
  };
  struct Refused {
    std::string binary, method, host, path, reason;  // `host` has its port, unless that is 443.
    // As in "POST api.github.com/user/repos by curl (no_rule_matched)", short and printable.
    std::string text() const;
    auto operator<=>(const Refused&) const = default;
  };

  std::map<std::string, std::size_t> hosts;  // Requests and tunnels that were let through.
  std::set<Push> pushes;                     // Those that the origin answered with 2xx.
  std::map<std::string, Tokens> tokens;      // By model.
  std::map<Refused, std::size_t> refusals;   // Without the quiet ones, as are the two totals.
  std::size_t refused = 0;
  std::size_t audited = 0;  // Let through only by audit mode or --learn.

  void add(const AuditRecord& record, const Policy& policy);
  // The most frequent first.
  std::vector<std::pair<Refused, std::size_t>> ranked_refusals() const;
};

// `since` and `until` are a record's `time`, or its start, as in 2026-01-31T12:00:00; both count.
// Empty means no bound. A log that is missing or no regular file has no activity. Throws
// std::runtime_error if it cannot be read.
Activity read_activity(const std::filesystem::path& log, const Policy& policy,
                       std::string_view since = {}, std::string_view until = {});

}  // namespace postern
