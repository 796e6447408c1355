#include "policy/refusal.hpp"

namespace postern {
namespace {

struct Facts {
  std::string_view name;
  int status;
};

Facts facts_of(Reason reason) {
  switch (reason) {
    case Reason::host_not_allowed: return {"host_not_allowed", 403};
    case Reason::binary_not_allowed: return {"binary_not_allowed", 403};
    case Reason::binary_changed: return {"binary_changed", 403};
    case Reason::identity_unknown: return {"identity_unknown", 403};
    case Reason::workload_unknown: return {"workload_unknown", 403};
    case Reason::no_rule_matched: return {"no_rule_matched", 403};
    case Reason::deny_rule_matched: return {"deny_rule_matched", 403};
    case Reason::address_not_allowed: return {"address_not_allowed", 403};
    case Reason::authority_mismatch: return {"authority_mismatch", 403};
    case Reason::malformed_request: return {"malformed_request", 400};
    case Reason::body_too_large: return {"body_too_large", 413};
    case Reason::credential_misuse: return {"credential_misuse", 403};
    case Reason::credential_unavailable: return {"credential_unavailable", 403};
    case Reason::inference_not_allowed: return {"inference_not_allowed", 403};
    case Reason::budget_exceeded: return {"budget_exceeded", 429};
    case Reason::audit_unavailable: return {"audit_unavailable", 503};
    case Reason::approval_required: return {"approval_required", 403};
    case Reason::approval_denied: return {"approval_denied", 403};
    case Reason::authorizer_denied: return {"authorizer_denied", 403};
    case Reason::authorizer_unavailable: return {"authorizer_unavailable", 503};
    case Reason::tainted: return {"tainted", 403};
    case Reason::above_ceiling: return {"above_ceiling", 403};
    case Reason::rate_limited: return {"rate_limited", 429};
    case Reason::store_unavailable: return {"store_unavailable", 503};
    case Reason::upstream_dns: return {"upstream_dns", 502};
    case Reason::upstream_connect: return {"upstream_connect", 502};
    case Reason::upstream_tls: return {"upstream_tls", 502};
    case Reason::upstream_proxy: return {"upstream_proxy", 502};
    case Reason::upstream_timeout: return {"upstream_timeout", 504};
    case Reason::upstream_reset: return {"upstream_reset", 502};
    case Reason::upstream_protocol: return {"upstream_protocol", 502};
    case Reason::client_tls: return {"client_tls", 400};
    case Reason::client_closed: return {"client_closed", 400};
    case Reason::client_timeout: return {"client_timeout", 408};
    case Reason::overloaded: return {"overloaded", 503};
    case Reason::stopping: return {"stopping", 503};
    case Reason::internal_error: return {"internal_error", 500};
  }
  __builtin_unreachable();
}

}  // namespace

std::string_view name_of(Reason reason) { return facts_of(reason).name; }
int status_of(Reason reason) { return facts_of(reason).status; }

}  // namespace postern
