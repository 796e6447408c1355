#pragma once

namespace postern::confine {

// A seccomp filter, for this process and all that it starts.
void filter_system_calls(bool limits_programs, bool allows_tracing);

}  // namespace postern::confine
