#pragma once

#include <map>
#include <set>

#include "sandbox/project/checkpoint/checkpoint.hpp"
#include "sandbox/project/checkpoint/git_process.hpp"

namespace postern::checkpoint {

// What git ignores. It is asked once for each worktree, and only when something there is large.
class IgnoredPaths {
 public:
  IgnoredPaths(GitRepository store, Scope scope)
      : store_(std::move(store)), scope_(std::move(scope)) {}

  // `top` is the root, or the nested repository that the path lies in.
  bool contains(const std::string& top, std::string_view path);

 private:
  using Paths = std::set<std::string, std::less<>>;

  Paths ask_git(const std::string& top) const;

  GitRepository store_;
  Scope scope_;
  std::map<std::string, Paths> by_top_;
};

}  // namespace postern::checkpoint
