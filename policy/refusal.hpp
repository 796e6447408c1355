// The one way to say no. A refusal feeds the reply, the audit record and the metric.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/parse_error.hpp"

namespace postern {

// Users match on these names, so they never change.
enum class Reason : std::uint8_t {
  // Denials: postern would not let the request through.
  host_not_allowed,
  binary_not_allowed,
  binary_changed,
  identity_unknown,
  workload_unknown,
  no_rule_matched,
  deny_rule_matched,
  address_not_allowed,
  authority_mismatch,
  malformed_request,
  body_too_large,
  credential_misuse,
  credential_unavailable,
  inference_not_allowed,
  budget_exceeded,
  audit_unavailable,
  approval_required,
  approval_denied,
  authorizer_denied,
  authorizer_unavailable,
  tainted,
  above_ceiling,
  rate_limited,
  store_unavailable,
  // Failures: it was allowed, and did not get through.
  upstream_dns,
  upstream_connect,
  upstream_tls,
  upstream_proxy,
  upstream_timeout,
  upstream_reset,
  upstream_protocol,
  client_tls,
  client_closed,
  client_timeout,
  overloaded,
  stopping,
  internal_error,
};

std::string_view name_of(Reason reason);
int status_of(Reason reason);
constexpr bool is_denial(Reason reason) { return reason < Reason::upstream_dns; }
constexpr bool is_upstream_failure(Reason reason) {
  return reason >= Reason::upstream_dns && reason <= Reason::upstream_protocol;
}

struct Refusal {
  Refusal() = default;
  Refusal(Reason why, std::string sentence) : reason(why), message(std::move(sentence)) {}
  // What cannot be parsed is refused.
  Refusal(ParseError error)
      : reason(error.is_out_of_memory ? Reason::overloaded : Reason::malformed_request),
        message(std::move(error.message)) {}

  Reason reason = Reason::internal_error;
  std::string message;   // For a person. It may quote the workload, but never a header or query.
  std::string approval;  // The question that a person can answer to lift it, if there is one.
  std::uint32_t retry_after = 0;  // In seconds. 0 for no Retry-After.
};

template <class T, class Error = Refusal>
using Result = boost::system::result<T, Error>;

inline Refusal malformed(std::string message) {
  return {Reason::malformed_request, std::move(message)};
}

}  // namespace postern
