// Puts in the sandbox's home what the project's recipes ask for, at the start of each run.
#pragma once

#include "config/snapshot.hpp"
#include "sandbox/project/project.hpp"
#include "sandbox/project/variables.hpp"

namespace postern {

// Returns a warning for each thing that it had to leave out.
std::vector<std::string> seed_home(const Project& project, const Snapshot& snapshot,
                                   const Variables& logins);

// Whether a sandbox has had this home.
bool has_been_run(const std::filesystem::path& home);

}  // namespace postern
