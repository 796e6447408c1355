// One line of an audit log, as it is read back.
#pragma once

#include <cstdint>
#include <string_view>

#include "policy/quiet.hpp"

namespace postern {

// Views into the line. What it lacks is empty, or 0.
struct AuditRecord {
  std::string_view time, workload, decision, reason, binary, host, protocol, method, path,
      operation, looks_like, message, model, line;
  std::uint16_t port = 0;
  int status = 0;
  bool has_carried_bytes = false;
  std::uint64_t input_tokens = 0, cached_tokens = 0, output_tokens = 0;
  bool tokens_estimated = false;
  std::vector<std::string_view> ancestors;
  std::string_view source, container, container_name, pod, pod_namespace, run, trace_id;

  // It was refused, or would have been but for audit mode or --learn.
  bool breaks_policy() const { return decision == "deny" || decision == "audit"; }
  bool is_quiet_under(const Policy& policy) const {
    return is_quiet(policy, {reason, binary, host, path, operation});
  }
};

}  // namespace postern
