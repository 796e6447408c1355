#include "proxy/server/server_context.hpp"

#include <stdexcept>

#include "proxy/server/open_ca.hpp"
#include "proxy/state/approval_service.hpp"
#include "proxy/state/secret_store.hpp"
#include "proxy/state/workload_states.hpp"

namespace postern {
namespace {

constexpr Metric ca_expiry{"postern_ca_expiry_timestamp_seconds",
                           "When the CA's certificate expires."};

}  // namespace

ServerContext::ServerContext(std::shared_ptr<const Snapshot> snapshot, SandboxNetwork sandbox,
                             std::function<void()> on_narrowed)
    : first_snapshot(std::move(snapshot)),
      settings(first_snapshot->settings),
      metrics(std::make_shared<Metrics>()),
      ca(open_ca(settings)),
      tls(ca),
      audit_log(settings, metrics),
      connections(settings.limits.max_connections, settings.limits.max_connections_per_source),
      buffered_bytes(settings.limits.max_buffered_bytes,
                     settings.limits.max_buffered_bytes_per_source),
      upstream(settings),
      identifier(make_identifier({*first_snapshot, health, *metrics, sandbox})),
      secrets(std::make_unique<SecretStore>(settings, *metrics)),
      workloads(std::make_unique<WorkloadStates>(settings, health, *metrics, audit_log,
                                                 std::move(on_narrowed))) {
  secrets->commit(secrets->stage(*first_snapshot));
  workloads->approvals().report_to(audit_log, *metrics);
  if (const auto faults = workloads->follow(*first_snapshot); !faults.empty())
    throw std::runtime_error(faults.front());
  metrics->gauge(ca_expiry).set(static_cast<double>(ca.expiry().time_since_epoch().count()));
}

ServerContext::~ServerContext() = default;

}  // namespace postern
