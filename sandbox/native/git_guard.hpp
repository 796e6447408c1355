// Keeps git on the host from running what a sandbox plants in the repositories that it can write.
#pragma once

#include "sandbox/native/git_dir_guard.hpp"
#include "sandbox/native/git_folder.hpp"
#include "sandbox/native/git_private_config.hpp"

namespace postern::confine {

class GitGuard {
 public:
  // `named` is what the user has granted for writing by name. `global` is the user's configuration.
  GitGuard(std::vector<fs::path> named, GitConfig global, const HostGit& git, GuardScope& scope,
           Covers& covers);

  void visit(const TreeWatch::Entry& entry);
  void observe(const std::string& folder, std::string_view name, unsigned event);
  // What has been visited until now is the user's own.
  void protect(TreeWatch& watch);
  // The git folders in which something has happened, or all.
  void check(TreeWatch& watch, bool all);
  // Once the sandbox has ended.
  void finish();

 private:
  void add_git_dir(const fs::path& dir);
  std::vector<fs::path> granted_in(const fs::path& dir) const;
  bool deserves_covers(const fs::path& dir) const;
  void cover_git_dir(const fs::path& dir, TreeWatch& watch);
  void hold(const fs::path& path);
  void pin_way_to(const fs::path& path);
  void read_config(const fs::path& file, GitConfig& into, int depth = 0);
  void protect_hooks_path(const fs::path& work_tree, const fs::path& git_dir);
  std::vector<fs::path> hook_folders(const fs::path& work_tree) const;
  void check_dot_git(const fs::path& dot_git);
  void check_included(const fs::path& file, const std::string& before);
  void report_hooks();

  std::vector<fs::path> named_;
  GitConfig global_;
  const HostGit& git_;
  GuardScope& scope_;
  Covers& covers_;
  bool has_started_ = false;
  std::map<fs::path, GitDirGuard> git_dirs_;
  std::set<fs::path> touched_;
  std::map<fs::path, PrivateGitConfig> configs_;  // By git folder.
  // Each `.git` that was seen, with where it led at the start.
  std::map<fs::path, fs::path> dot_gits_;
  std::set<fs::path> old_links_;
  std::set<fs::path> pinned_;
  std::set<fs::path> held_;  // Read-only.
  std::map<fs::path, std::string> included_;
  std::map<fs::path, std::vector<std::string>> hooks_paths_;  // By common folder.
  std::map<fs::path, std::string> hooks_;                     // As they were at the start.
};

}  // namespace postern::confine
