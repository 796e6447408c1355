// Where a command lies, and what else it needs in order to start.
#pragma once

#include <optional>
#include <vector>

#include "sandbox/native/system.hpp"

namespace postern::confine {

// As a shell finds it, by this process's PATH. The path is absolute, and may hold links.
std::optional<fs::path> find_program(const std::string& name);

// The program, then the interpreter that its first line names, and so on.
std::vector<fs::path> with_interpreters(const fs::path& program);

// The program, its interpreters, and the libraries or packages that were installed with them.
std::vector<fs::path> installation_of(const fs::path& program, const fs::path& home);

}  // namespace postern::confine
