// The text of a first policy and configuration.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sandbox/project/registries.hpp"

namespace postern {

struct Agent {
  std::string_view name;
  std::string_view provider;
  std::string_view host;
  std::string_view protocols;
  std::string_view key_variable;    // Where the user has the key.
  std::string_view agent_variable;  // Where the agent looks for it.
  std::string_view settings_file;   // In the sandbox's home.
  std::string_view settings;
};

struct Wishes {
  std::filesystem::path folder;
  const Agent* agent = nullptr;
  std::vector<std::filesystem::path> agent_binaries;
  std::optional<std::string> repository;  // OWNER/NAME
  std::vector<Registry> registries;
};

struct FirstFiles {
  std::string policy;
  std::string config;
  std::vector<std::string> grants;  // For the user to read.
};

FirstFiles draft_first_files(const Wishes& wishes);

}  // namespace postern
