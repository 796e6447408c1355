// The user's own git settings, as a sandbox gets them: without credentials, and anew for each run.
#pragma once

#include "sandbox/native/git_config.hpp"
#include "sandbox/native/git_folder.hpp"
#include "sandbox/native/guarded_files.hpp"

namespace postern::confine {

// In `git_copies_folder`. git inside takes it for the system's configuration.
constexpr std::string_view git_settings_file = "settings";

// For an ignore file, after whatever it holds.
std::string ignore_lines(const std::set<fs::path>& paths);

class GitSettings {
 public:
  // Asks git in the current folder, so that conditional includes come out as they do on the host.
  GitSettings(const HostGit& git, GuardScope& scope);

  // All of them, credentials too.
  const GitConfig& global() const { return global_; }
  // The sandbox's home starts with the user's name and email, which have to follow the user's.
  void refresh_identity(const fs::path& home) const;
  // Has git inside ignore these paths of each git folder's work tree, and refuse to add them.
  void write(const std::map<fs::path, std::set<fs::path>>& hidden) const;

 private:
  std::string user_file(const char* key, const char* usual_name) const;
  std::string put(const std::string& name, std::string_view text) const;

  GuardScope& scope_;
  GitConfig global_;
  std::string shared_;
  std::string ignore_;
  std::string attributes_;
};

}  // namespace postern::confine
