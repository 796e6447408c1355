// This process's rights, and what starting another takes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <linux/capability.h>
#include <sys/types.h>

namespace postern {

// Whether this thread may use it, in its own user namespace.
bool has_capability(unsigned capability);

struct Launch {
  std::string program;  // Without a slash, it is looked up on PATH.
  std::vector<std::string> words;
  std::optional<std::vector<std::string>> variables;  // None for this process's.
  std::string folder = "/";
  // These, and its input, are /dev/null unless they are given.
  int output = -1;
  int errors = -1;
};

// Starts it in a session of its own, with every signal as a program expects to find it. Returns an
// error number, or 0.
int spawn_detached(pid_t& pid, Launch launch);

// As exec(3) takes its arguments and its environment: with a null at the end.
std::vector<char*> pointers_to(std::vector<std::string>& words);

}  // namespace postern
