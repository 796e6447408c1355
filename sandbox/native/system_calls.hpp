#pragma once

namespace postern::confine {

// What a sandbox may do only under some policies.
struct AllowedCalls {
  bool tracing = false;
  bool files_in_memory = true;
  bool unix_sockets = true;
};

// A seccomp filter, for this process and all that it starts.
void filter_system_calls(const AllowedCalls& allowed);

}  // namespace postern::confine
