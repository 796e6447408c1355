// A repository's `config`, which the sandbox sees as a link to a copy of its own. git follows the
// link to lock and rename, and nothing inside can remove or replace the host's file.
#pragma once

#include "sandbox/native/covers.hpp"
#include "sandbox/native/git_keys.hpp"
#include "sandbox/native/tree_watch.hpp"

namespace postern::confine {

class PrivateGitConfig {
 public:
  // `name` is that of the copy.
  PrivateGitConfig(fs::path file, const std::string& name, GuardScope& scope, Covers& covers);

  // An event anywhere in the git folder.
  void observe(bool is_beside_file, std::string_view name, unsigned event);
  // Covers the file again if the host has replaced it, takes out what the sandbox may have slipped
  // in meanwhile, and passes the host's other changes to the copy.
  void check(TreeWatch& watch);
  // Once the sandbox has ended: gives the host those changes to the copy that are allowed.
  void carry_back();

 private:
  void cover();
  std::string without_refused_keys(const std::optional<std::string>& text);
  void update_copy(const GitConfig& changes);

  fs::path file_;
  fs::path copy_;
  GuardScope& scope_;
  Covers& covers_;
  std::string accepted_;  // The host's text, when it was last checked.
  GitConfig copied_;      // What the copy would hold if the sandbox had not changed it.
  std::string history_;   // A letter for each event since then.
  // The sandbox may have a descriptor or a hard link, by which to write past the cover.
  bool was_exposed_ = false;
};

// Gives a file that has no cover its old values back, for the keys that a sandbox may not change.
void disarm_git_config(const fs::path& file, const std::string& before, GuardScope& scope);

}  // namespace postern::confine
