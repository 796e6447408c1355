// A Murmur manifest, murmur.yaml, as a policy and as settings. docs/reference/capsule.md has the
// keys.
#pragma once

#include "config/field.hpp"
#include "config/settings.hpp"

namespace postern {

// What a manifest says that no other key of postern's does.
struct Capsule {
  std::filesystem::path file;
  // Its network and its class. Each rule is on the line that it has in the manifest.
  std::string policy_text;
  bool holds_secret = false;

  // These two are relative to the working folder.
  std::filesystem::path scope;
  std::vector<std::filesystem::path> read_only;
  bool runs_written_files = false;
  std::vector<std::string> programs;  // Names on PATH.
  std::vector<std::filesystem::path> runtime_folders;
  bool allows_unix_sockets = false;
  Matcher stripped_variables;
  std::optional<std::uint64_t> max_folder_bytes;
};

// Adds to the sandbox's settings, and to the routes.
void load_capsule(const std::filesystem::path& file, Settings& settings, Diagnostics& diagnostics);

}  // namespace postern
