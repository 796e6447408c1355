#pragma once

#include <map>

#include "sandbox/project/checkpoint/changes.hpp"

namespace postern::checkpoint {

// The files that a program on the host runs or obeys without being asked to: git's hooks, a shell's
// .envrc, an editor's tasks, an agent's settings.
class HostTriggers {
 public:
  HostTriggers(const Checkpoint& before, const Checkpoint& after, const Scope& scope,
               BlobStore& store);

  // What `git clone`, `push -u` or `worktree add` write does not count.
  bool are_touched_by(const FileChange& change);

 private:
  using Settings = std::set<std::string>;  // Each is a key, a line feed and a value.

  bool contains(std::string_view path) const;
  Settings read_settings(const std::string& option, const std::string& source) const;
  const Settings& settings_in(const Entry* entry);
  void add_configured(const Settings& settings, const fs::path& worktree, const fs::path& folder);
  void add(const fs::path& path);

  const Scope& scope_;
  BlobStore& store_;
  std::map<std::string, Settings> by_blob_;
  // What git's configuration names, and where links among the triggers lead.
  std::set<std::string, std::less<>> named_;
};

}  // namespace postern::checkpoint
