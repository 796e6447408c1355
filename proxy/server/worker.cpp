#include "proxy/server/worker.hpp"

#include "proxy/state/secret_store.hpp"

namespace postern {

Worker::Worker(ServerContext& context)
    : server(context),
      limits(server.settings.limits),
      snapshot(server.first_snapshot),
      recorder(server.audit_log, *server.metrics),
      pool(server.settings, server.upstream, &server.relay_budget),
      dispatcher(pool, server.offloaded),
      services{&dispatcher, server.secrets.get()} {
  renew_issuer();
}

void Worker::renew_issuer() {
  issuer = server.ca.issuer();
  leaves = std::make_unique<LeafCache>(issuer->signer(), limits.certificate_cache_entries);
}

}  // namespace postern
