// Puts in the sandbox's home what the project's recipes ask for.
#pragma once

#include "sandbox/project/project.hpp"

namespace postern {

void seed_home(const Project& project, const std::filesystem::path& home);

}  // namespace postern
