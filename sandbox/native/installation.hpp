// Where a command lies, and what else it needs in order to start.
#pragma once

#include <optional>
#include <vector>

#include "sandbox/native/system.hpp"

namespace postern::confine {

bool is_program(const fs::path& path);

// As a shell finds it, by this process's PATH. The path is absolute, and may hold links.
std::optional<fs::path> find_program(const std::string& name);

// The program, then the interpreter that its first line names, and so on. A script in one of
// `untrusted` can name only what is on PATH, or in those folders.
std::vector<fs::path> with_interpreters(const fs::path& program,
                                        const std::vector<fs::path>& untrusted = {});

// The outermost folder of that name above the file.
std::optional<fs::path> node_modules_around(const fs::path& file);

// The program, its interpreters, and the libraries or packages that were installed with them.
// Nothing is among them only because a link in one of `untrusted` leads there.
std::vector<fs::path> installation_of(const fs::path& program, const fs::path& home,
                                      const std::vector<fs::path>& untrusted);

}  // namespace postern::confine
