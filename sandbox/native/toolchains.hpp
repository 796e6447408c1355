// The user's toolchains: what is on PATH, with its installation and without the tokens beside it.
#pragma once

#include <set>
#include <vector>

#include "sandbox/environment.hpp"
#include "sandbox/native/paths.hpp"

namespace postern::confine {

struct Toolchains {
  std::set<fs::path> readable;
  std::set<fs::path> partial;  // Folders of which only the readable entries exist.
  Links links;                 // To be kept. What they lead to is not granted for their sake.
  std::set<fs::path> tokens;   // To be hidden, where the system's folders would show them.
  // What leads the tools to their installations under another HOME.
  Environment variables;
  std::map<fs::path, std::string> home_files;
};

// By this process's environment. No link that lies in one of `untrusted` is followed out of them.
Toolchains find_toolchains(const fs::path& home, const std::vector<fs::path>& untrusted);

// Whether files or folders of this name usually hold credentials.
bool is_token_name(std::string_view name);

}  // namespace postern::confine
