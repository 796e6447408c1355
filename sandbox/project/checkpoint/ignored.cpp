#include "sandbox/project/checkpoint/ignored.hpp"

#include "base/text.hpp"
#include "sandbox/project/checkpoint/scope.hpp"
#include "sandbox/project/project.hpp"

namespace postern::checkpoint {
namespace {

// git would wait for ever on a FIFO that is named .gitignore.
constexpr std::chrono::seconds time_limit(20);

bool is_plain_file(const fs::path& path) {
  std::error_code absent;
  return fs::is_regular_file(fs::symlink_status(path, absent));
}

}  // namespace

IgnoredPaths::Paths IgnoredPaths::ask_git(const std::string& top) const {
  const auto is_ours = [&](const fs::path& path) {
    return is_within(path.native(), scope_.root) || is_within(path.native(), scope_.git_dir);
  };
  const Scope repository = top == scope_.root ? scope_ : scope_around(top, top, is_ours);
  std::vector<std::string> words{"-C",          top,         "--work-tree=.",
                                 "ls-files",    "-z",        "--others",
                                 "--directory", "--ignored", "--exclude-standard"};
  words.emplace_back("--exclude=node_modules/");
  std::vector<std::string> variables{"XDG_CONFIG_HOME=" + user_config_dir().parent_path().string()};
  if (!repository.git_dir.empty()) {
    if (const auto file = repository.git_dir + "/info/exclude"; is_plain_file(file))
      words.push_back("--exclude-from=" + file);
    // What is tracked is not ignored.
    if (const auto file = repository.worktree_dir + "/index"; is_plain_file(file))
      variables.push_back("GIT_INDEX_FILE=" + file);
  }
  std::string answer;
  try {
    answer = GitProcess(store_, words, GitProcess::Output::collected, variables).finish(time_limit);
  } catch (const std::runtime_error&) {
    return {};  // As for a damaged index. More is kept then, and never less.
  }
  Paths paths;
  for (auto name : split(answer, '\0')) {
    if (name.ends_with('/')) name.remove_suffix(1);
    paths.insert(top + "/" + std::string(name));
  }
  return paths;
}

bool IgnoredPaths::contains(const std::string& top, std::string_view path) {
  auto found = by_top_.find(top);
  if (found == by_top_.end()) found = by_top_.emplace(top, ask_git(top)).first;
  for (; path.size() > top.size(); path = parent_of(path)) {
    if (found->second.contains(path)) return true;
  }
  return false;
}

}  // namespace postern::checkpoint
