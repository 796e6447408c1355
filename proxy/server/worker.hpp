// What one thread keeps for the connections that it serves.
#pragma once

#include "certs/leaf_cache.hpp"
#include "proxy/limits/worker_turns.hpp"
#include "proxy/server/server_context.hpp"
#include "proxy/telemetry/recorder.hpp"
#include "proxy/upstream/pool_dispatcher.hpp"

namespace postern {

struct Worker {
  explicit Worker(ServerContext& context);

  ServerContext& server;
  const Limits& limits;
  std::shared_ptr<const Snapshot> snapshot;
  LeafCache leaves;
  Recorder recorder;
  Pool pool;
  PoolDispatcher dispatcher;
  Services services;
  WorkerTurns turns;
  std::uint64_t last_owner = 0;  // Of origin connections that serve one client connection.
  Drain drain;
  std::optional<Refusal> stop;  // Once the drain is over: why what still runs is cut.
  Signal rules_changed;   // By a reload, or in a workload's state: flows are authorized again.
  TaskGroup connections;  // Last, because they use the rest until they end.
};

}  // namespace postern
