#include "proxy/server/worker.hpp"

#include "proxy/state/secret_store.hpp"

namespace postern {

Worker::Worker(ServerContext& context)
    : server(context),
      limits(server.settings.limits),
      snapshot(server.first_snapshot),
      leaves(server.ca, limits.certificate_cache_entries),
      recorder(server.audit_log, *server.metrics),
      pool(server.settings, server.upstream, &server.relay_budget),
      dispatcher(pool, server.offloaded),
      services{&dispatcher, server.secrets.get()} {}

}  // namespace postern
