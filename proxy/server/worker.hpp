// What one thread keeps for the connections that it serves.
#pragma once

#include "certs/leaf_cache.hpp"
#include "proxy/server/server_context.hpp"
#include "proxy/telemetry/recorder.hpp"
#include "proxy/upstream/pool.hpp"

namespace postern {

struct Worker {
  explicit Worker(ServerContext& all)
      : server(all),
        limits(all.settings.limits),
        snapshot(all.first_snapshot),
        leaves(all.ca, limits.certificate_cache_entries),
        recorder(all.audit_log, *all.metrics),
        pool(all.settings, all.upstream) {}

  ServerContext& server;
  const Limits& limits;
  std::shared_ptr<const Snapshot> snapshot;
  LeafCache leaves;
  Recorder recorder;
  Pool pool;
  std::uint64_t last_owner = 0;  // Of origin connections that serve one client connection.
  Drain drain;
  std::optional<Refusal> stop;  // Once the drain is over: why what still runs is cut.
  Signal reloaded;              // What is under way is then judged again.
  TaskGroup connections;        // Last, because they use the rest until they end.
};

}  // namespace postern
