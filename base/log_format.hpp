// A container's standard output and error end up in one log. With POSTERN_LOG_FORMAT=json,
// diagnostics are JSON lines like the audit records beside them, and have "event":"diagnostic".
#pragma once

#include <string>
#include <string_view>

namespace postern {

bool logs_json();
// With its line end. `level` is info, warning or error.
std::string json_diagnostic(std::string_view level, std::string_view message);

}  // namespace postern
