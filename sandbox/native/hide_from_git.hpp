// Keeps git in the sandbox from taking a hidden file for new, changed or deleted.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "sandbox/native/covers.hpp"
#include "sandbox/native/git_settings.hpp"

namespace postern::confine {

// Those that are tracked have the skip-worktree bit for as long as the sandbox runs.
class HiddenFromGit {
 public:
  HiddenFromGit(const HostGit& git, const GitSettings& settings, const GuardScope& scope,
                Covers& covers);

  // Has git ignore them. Cheap if `hidden` has not changed.
  void describe(const std::set<fs::path>& hidden);
  // Sets the bits, and then keeps them set from a thread, so that a slow git delays no cover.
  void start();
  // Clears the bits that it has set.
  void finish(GuardScope& scope);

 private:
  struct Index {
    std::pair<std::uint64_t, std::int64_t> version;  // Its inode and its time.
    std::set<fs::path> paths;                        // What was hidden then.
    std::set<std::string> marked;
  };

  void exclude(const Repository& repository, const std::set<fs::path>& paths);
  void set_bits();
  std::optional<std::map<std::string, bool>> tracked(const fs::path& git_dir) const;
  bool mark(const fs::path& git_dir, const char* flag, const std::vector<std::string>& files) const;

  const HostGit& git_;
  const GitSettings& settings_;
  const GuardScope& scope_;
  Covers& covers_;
  std::set<fs::path> hidden_;
  std::map<fs::path, std::string> excludes_;  // The name of each covered info/exclude's copy.
  std::mutex mutex_;                          // For `paths_`.
  std::condition_variable_any changed_;
  std::map<fs::path, std::set<fs::path>> paths_;  // By git folder, relative to its work tree.
  std::map<fs::path, Index> indexes_;
  std::jthread marker_;
};

}  // namespace postern::confine
