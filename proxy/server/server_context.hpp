// What all workers share. Each member is immutable, or guards itself.
#pragma once

#include "proxy/dns/responder.hpp"
#include "proxy/identity/container_names.hpp"
#include "proxy/identity/identifier.hpp"
#include "proxy/limits/rate_limiter.hpp"
#include "proxy/limits/resource_limit.hpp"
#include "proxy/net/thread_pool.hpp"
#include "proxy/telemetry/audit_log.hpp"
#include "proxy/telemetry/health.hpp"
#include "proxy/upstream/dialler.hpp"

namespace postern {

class SecretStore;
class WorkloadStates;

struct ServerContext {
  // Throws std::runtime_error.
  ServerContext(std::shared_ptr<const Snapshot> snapshot, SandboxNetwork sandbox,
                std::function<void()> on_narrowed);
  ~ServerContext();

  std::shared_ptr<const Snapshot> first_snapshot;
  // As they were at the start.
  const Settings& settings;
  std::shared_ptr<Metrics> metrics;
  Health health;
  CertificateAuthority ca;
  TlsServer tls;
  AuditLog audit_log;
  ResourceLimit connections;
  ResourceLimit buffered_bytes;
  ResourceLimit streams{SIZE_MAX, settings.limits.max_streams_per_source};
  RateLimiter new_certificates{settings.limits.max_certificates_per_source};
  std::unique_ptr<DnsResponder> dns;  // Null without a DNS listener.
  UpstreamContext upstream;
  std::unique_ptr<Identifier> identifier;
  ContainerNames container_names;
  std::unique_ptr<SecretStore> secrets;
  std::unique_ptr<WorkloadStates> workloads;
  ThreadPool offloaded;  // What filters want done off the workers.
};

}  // namespace postern
