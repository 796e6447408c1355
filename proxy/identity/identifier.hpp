// Finds out who opened a connection.
#pragma once

#include <memory>
#include <vector>

#include "config/snapshot.hpp"
#include "policy/caller.hpp"
#include "policy/policy.hpp"
#include "proxy/identity/sandbox_network.hpp"
#include "proxy/net/task.hpp"
#include "proxy/telemetry/health.hpp"
#include "proxy/telemetry/metrics.hpp"

namespace postern {

// An accepted connection, as postern's socket has it.
struct Flow {
  SocketAddress peer;
  SocketAddress local;
  SocketAddress original;  // What the client connected to; `local` unless it was redirected.
  int socket = -1;
};

// Those that will judge the caller: a workload's own, and the gates of
// filters. They say which paths may be links to its binaries, and which must be hashed.
using Policies = std::vector<std::shared_ptr<const Policy>>;

// All workers share one.
class Identifier {
 public:
  virtual ~Identifier() = default;

  // Never blocks the worker.
  virtual Task<Caller> identify(Flow flow, Policies policies) = 0;
  // For the start-up line.
  virtual std::string_view name() const = 0;
};

struct IdentifierNeeds {
  const Snapshot& snapshot;  // As it is at the start.
  Health& health;
  Metrics& metrics;
  SandboxNetwork sandbox;  // If there is one, all callers are in it.
};

// Throws std::runtime_error.
std::unique_ptr<Identifier> make_identifier(const IdentifierNeeds& needs);

}  // namespace postern
