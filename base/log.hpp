// Diagnostics for the operator, on standard error. Every message is made printable, and written
// by a thread of its own, so that a blocked pipe stalls nobody.
#pragma once

#include <string_view>

namespace postern {

void log_info(std::string_view message);
void log_warning(std::string_view message);
void log_error(std::string_view message);

// Waits, but not for long, until all is written. exit() calls it.
void flush_log();

}  // namespace postern
