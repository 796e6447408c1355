#include "proxy/server/shared.hpp"

#include "proxy/server/open_ca.hpp"
#include "proxy/state/budget_book.hpp"
#include "proxy/state/rest_table.hpp"
#include "proxy/state/secret_store.hpp"

namespace postern {
namespace {

constexpr Metric ca_expiry{"postern_ca_expiry_timestamp_seconds",
                           "When the CA's certificate expires."};

}  // namespace

Shared::Shared(std::shared_ptr<const Snapshot> snapshot, SandboxNetwork sandbox)
    : first_snapshot(std::move(snapshot)),
      settings(first_snapshot->settings),
      metrics(std::make_shared<Metrics>()),
      ca(open_ca(settings)),
      tls(ca),
      audit_log(settings, metrics),
      connections(settings.limits.max_connections, settings.limits.max_connections_per_source),
      buffered_bytes(settings.limits.max_buffered_bytes,
                     settings.limits.max_buffered_bytes_per_source),
      outside(settings),
      identifier(make_identifier({*first_snapshot, health, *metrics, sandbox})),
      secrets(std::make_unique<SecretStore>(settings, *metrics)),
      budgets(std::make_unique<BudgetBook>(settings.state_dir)),
      rests(std::make_unique<RestTable>()) {
  secrets->commit(secrets->stage(*first_snapshot));
  services.secrets = secrets.get();
  services.budgets = budgets.get();
  services.rests = rests.get();
  metrics->gauge(ca_expiry).set(static_cast<double>(ca.expiry().time_since_epoch().count()));
}

Shared::~Shared() = default;

}  // namespace postern
