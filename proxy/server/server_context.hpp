// What all workers share. Each member is immutable, or guards itself.
#pragma once

#include "proxy/dns/responder.hpp"
#include "proxy/identity/identifier.hpp"
#include "proxy/state/allowance.hpp"
#include "proxy/state/quota.hpp"
#include "proxy/telemetry/audit_log.hpp"
#include "proxy/telemetry/health.hpp"
#include "proxy/upstream/dialler.hpp"

namespace postern {

class BudgetBook;
class RestTable;
class SecretStore;

struct Shared {
  // Throws std::runtime_error.
  Shared(std::shared_ptr<const Snapshot> snapshot, SandboxNetwork sandbox);
  ~Shared();

  std::shared_ptr<const Snapshot> first_snapshot;
  // As they were at the start.
  const Settings& settings;
  std::shared_ptr<Metrics> metrics;
  Health health;
  CertificateAuthority ca;
  TlsServer tls;
  AuditLog audit_log;
  Quota connections;
  Quota buffered_bytes;
  Quota streams{SIZE_MAX, settings.limits.max_streams_per_source};
  Allowance new_certificates{settings.limits.max_certificates_per_source};
  std::unique_ptr<DnsResponder> dns;  // Null without a DNS listener.
  Outside outside;
  std::unique_ptr<Identifier> identifier;
  std::unique_ptr<SecretStore> secrets;
  std::unique_ptr<BudgetBook> budgets;
  std::unique_ptr<RestTable> rests;
  Services services;
};

}  // namespace postern
