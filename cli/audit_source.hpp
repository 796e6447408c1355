// Where `log` and `suggest` take their records from.
#pragma once

#include "advisor/audit/reader.hpp"
#include "cli/command.hpp"

namespace postern {

// The log file, --workload, and the flags that find a server.
std::vector<Option> audit_source_options();

// Throws std::runtime_error. With --follow it returns only if the server stops.
void read_audit(const Arguments& arguments, const OnRecord& on_record);

}  // namespace postern
