#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "config/settings.hpp"

namespace postern {

// Where the credentials come from, all of which a sandbox must be kept from.
struct SecretSources {
  std::vector<std::filesystem::path> files;
  std::vector<std::filesystem::path> programs;  // postern runs these outside.
  std::vector<std::string> variables;
};

SecretSources secret_sources(const Settings& settings);

}  // namespace postern
