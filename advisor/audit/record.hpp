// One line of an audit log, as it is read back.
#pragma once

#include <cstdint>
#include <string_view>

namespace postern {

// Views into the line. What it lacks is empty, or 0.
struct AuditRecord {
  std::string_view time, workload, decision, reason, binary, host, protocol, method, path,
      operation, message;
  std::uint16_t port = 0;
  int status = 0;
  bool has_carried_bytes = false;

  // It was refused, or would have been but for audit mode or --learn.
  bool breaks_policy() const { return decision == "deny" || decision == "audit"; }
};

}  // namespace postern
