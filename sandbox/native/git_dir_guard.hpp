// Undoes what a sandbox plants in one git folder, among the files that no mount covers.
#pragma once

#include "sandbox/native/guarded_files.hpp"

namespace postern::confine {

class GitDirGuard {
 public:
  // What is in it now is the user's if it `is_old`. Nothing in `granted` is touched.
  GitDirGuard(fs::path git_dir, bool is_old, std::vector<fs::path> granted, GuardScope& scope);

  // Leaves this file or folder to a cover.
  void leave(const fs::path& path) { granted_.push_back(path); }
  // Takes over a folder of hooks whose cover was off for a moment.
  void resume(const fs::path& path) { std::erase(granted_, path); }
  bool guards(const fs::path& path) const;

  void check();
  // Once the sandbox has ended. Until then its own rebase may need its `exec` lines.
  void finish();

 private:
  void remember(const fs::path& file);
  std::string before(const fs::path& file) const;
  bool has_changed(const fs::path& file) const;
  void check_hooks(bool only_executable);
  void comment_out(const fs::path& file, bool (*is_active)(std::string_view line));

  fs::path dir_;
  std::vector<fs::path> granted_;
  GuardScope& scope_;
  std::map<fs::path, std::string> before_;
};

}  // namespace postern::confine
