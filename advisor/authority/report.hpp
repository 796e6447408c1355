// What a workload can read, and each way by which that can leave. docs/reference/authority.md
// describes it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "advisor/offline.hpp"

namespace postern::authority {

// Who gets the data. The worst comes first.
enum class Kind : std::uint8_t { anyone, write, read };

// Why a way is of its kind, in the order of the report.
enum class Cause : std::uint8_t {
  learning,
  wildcard_host,
  uninspected,
  shared_host,
  unknown_host,
  redirects,
  provider_tools,
  host_port,
  published_port,
  audit_mode,
  model_route,
  write_rule,
  read_rule,
};

std::string_view name_of(Kind kind);
std::string_view name_of(Cause cause);

// A request that the chain lets through.
struct Witness {
  Probe probe;
  Decision decision = Decision::allow;  // `audit` under --learn and `enforcement: audit`.
};

struct Way {
  Kind kind = Kind::anyone;
  Cause cause = Cause::unknown_host;
  std::string host;  // A name, an address or a pattern.
  std::vector<std::uint16_t> ports;
  std::string entry;  // Its key, or the configuration's key that opens it.
  Source source;      // Its `file` may be null.
  std::vector<std::string> rules;
  std::vector<std::string> credentials;   // Those that can go along.
  TaintSet taints;                        // It stays open while the workload has only these.
  std::vector<std::string> binaries;      // They have it, and so has whatever they start.
  std::vector<std::string> interpreters;  // Those of them that run any script.
  std::string fix;
  std::optional<Witness> witness;  // None for a port of the sandbox, or if it is undecided.
  bool is_decided = true;          // False if no request was found, and none was ruled out.
};

struct Readable {
  enum class Type : std::uint8_t { files, variable, port, host };
  Type type = Type::host;
  std::string name;
  std::string entry;
  std::vector<std::string> credentials;
  TaintSet taints;  // What reading it gives the workload.
};

struct Report {
  std::string workload;
  TaintSet starts_with;
  TaintSet taints;  // All that the workload can come to have.
  std::vector<Readable> readable;
  std::vector<Way> ways;  // Worst first.
  std::vector<std::string> notes;
};

// `workload` is one of the snapshot's. The report points into neither.
Report report_on(const std::shared_ptr<const Snapshot>& snapshot, const Workload& workload);

// With only the ways that `older` did not have, or may not have had.
Report report_since(const std::shared_ptr<const Snapshot>& snapshot, const Workload& workload,
                    const std::shared_ptr<const Policy>& older);

// What it would open to add an entry to the workload's policy, or to replace the one with its key.
Report report_on_adding(const std::shared_ptr<const Snapshot>& snapshot, const Workload& workload,
                        Entry entry);

}  // namespace postern::authority
