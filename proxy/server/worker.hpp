// What one thread keeps for the connections that it serves.
#pragma once

#include "certs/leaf_cache.hpp"
#include "proxy/limits/worker_turns.hpp"
#include "proxy/server/server_context.hpp"
#include "proxy/telemetry/recorder.hpp"
#include "proxy/upstream/pool_dispatcher.hpp"

namespace postern {

struct FlowStart
    : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
  Deadline time;
};

struct Worker {
  explicit Worker(ServerContext& context);

  // Later handshakes get their leaves from the server's issuer of the moment.
  void renew_issuer();

  ServerContext& server;
  const Limits& limits;
  std::shared_ptr<const Snapshot> snapshot;
  std::shared_ptr<const Issuer> issuer;
  std::unique_ptr<LeafCache> leaves;
  Recorder recorder;
  Pool pool;
  PoolDispatcher dispatcher;
  Services services;
  WorkerTurns turns;
  std::uint64_t last_owner = 0;  // Of origin connections that serve one client connection.
  // When each running request or tunnel began, the oldest first.
  boost::intrusive::list<FlowStart, boost::intrusive::constant_time_size<false>> flows;
  Drain drain;
  std::optional<Refusal> stop;  // Once the drain is over: why what still runs is cut.
  Signal rules_changed;   // By a reload, or in a workload's state: flows are authorized again.
  TaskGroup connections;  // Last, because they use the rest until they end.
};

}  // namespace postern
