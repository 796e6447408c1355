// How other commands find a sandbox that was given a name. Failures throw std::runtime_error.
#pragma once

#include "cli/command.hpp"

namespace postern {

Option name_option();

// Where the sandbox of this name has its control socket.
std::filesystem::path sandbox_dir(const std::filesystem::path& state_dir, std::string_view name);
// That of --name, or else the server's state folder.
std::filesystem::path control_dir_of(const Arguments& arguments);

}  // namespace postern
