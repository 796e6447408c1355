// Reads audit records, one at a time, from a file, standard input or the running server.
#pragma once

#include <functional>

#include "cli/command.hpp"

namespace postern {

// Views into one line. What the line lacks is empty, or 0.
struct AuditRecord {
  std::string_view time, workload, decision, reason, binary, host, protocol, method, path,
      operation, message;
  std::uint16_t port = 0;
  int status = 0;
  bool has_carried_bytes = false;

  // It was refused, or would have been but for audit mode or --learn.
  bool breaks_policy() const { return decision == "deny" || decision == "audit"; }
};

// The log file, --workload, and the flags that find a server.
std::vector<Option> audit_source_options();

// Records of events are passed over, and a damaged line is skipped with a warning. Throws
// std::runtime_error if there are only damaged lines. With --follow it returns only if the server
// stops.
void read_audit(const Arguments& arguments,
                const std::function<void(const AuditRecord&)>& on_record);

}  // namespace postern
