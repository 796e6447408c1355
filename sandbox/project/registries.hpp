// The package registries that the user's own tools say they use.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "policy/authority.hpp"

namespace postern {

struct Registry {
  std::string tool;
  Authority server;
  std::string url;  // Without a user or password.
  std::vector<std::filesystem::path> binaries;
  // What tells the tool the same in the sandbox's home.
  std::filesystem::path settings_file;
  std::string settings;
};

std::vector<Registry> find_registries();

// The files that a command is when it runs: itself, or a script's interpreter. Empty if there is
// no such command.
std::vector<std::filesystem::path> binaries_of(const std::string& command);

}  // namespace postern
