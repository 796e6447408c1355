#include "sandbox/native/git_folder.hpp"

#include <algorithm>

#include "sandbox/native/git_config.hpp"
#include "sandbox/native/guarded_files.hpp"
#include "sandbox/native/installation.hpp"
#include "sandbox/program.hpp"

namespace postern::confine {
namespace {

std::optional<fs::path> real(const fs::path& path) {
  const auto found = resolve(path);
  return found ? std::optional(found->path) : std::nullopt;
}

// The path that a file holds after `prefix`, which may be relative to the file's folder.
std::optional<fs::path> path_in(const fs::path& file, std::string_view prefix = "") {
  auto text = read_resolved(file);
  if (!text || !text->starts_with(prefix)) return std::nullopt;
  text->erase(text->find_last_not_of("\r\n") + 1);
  return real(file.parent_path() / text->substr(prefix.size()).c_str());
}

bool names_work_tree(const fs::path& git_dir, const fs::path& work_tree) {
  return std::ranges::any_of(std::array{"config", "config.worktree"}, [&](const char* name) {
    const auto config = parse_git_config(read_plain(git_dir / name).value_or(""));
    const auto named = values_of(config.value_or(GitConfig()), "core.worktree");
    return !named.empty() && real(git_dir / named.back()) == work_tree;
  });
}

bool is_granted(const fs::path& path, const std::vector<fs::path>& grants) {
  return std::ranges::any_of(
      grants, [&](const fs::path& grant) { return is_within(path, real(grant).value_or("")); });
}

}  // namespace

std::optional<Repository> Repository::around(const fs::path& folder) {
  for (fs::path top = folder; top.has_relative_path(); top = top.parent_path()) {
    if (is_there(top / ".git")) return at(top);
  }
  return std::nullopt;
}

std::optional<Repository> Repository::at(const fs::path& work_tree) {
  const fs::path dot_git = work_tree / ".git";
  const auto git_dir = git_dir_named_by(dot_git);
  if (!git_dir || !is_git_dir(*git_dir)) return std::nullopt;
  if (git_dir == dot_git || names_work_tree(*git_dir, work_tree))
    return Repository{work_tree, *git_dir, *git_dir};
  const fs::path common_dir = git_dir->parent_path().parent_path();
  if (git_dir->parent_path().filename() != "worktrees" || !is_git_dir(common_dir) ||
      path_in(*git_dir / "gitdir") != dot_git)
    return std::nullopt;
  return Repository{work_tree, *git_dir, common_dir};
}

fs::path Repository::main_work_tree() const {
  if (git_dir == common_dir) return work_tree;
  return common_dir.filename() == ".git" ? common_dir.parent_path() : common_dir;
}

std::optional<fs::path> git_dir_named_by(const fs::path& dot_git) {
  std::error_code absent;
  return fs::is_directory(dot_git, absent) ? real(dot_git) : path_in(dot_git, "gitdir: ");
}

bool is_git_dir(const fs::path& folder) {
  return is_there(folder / "HEAD") && (is_there(folder / "commondir") ||
                                       (is_there(folder / "objects") && is_there(folder / "refs")));
}

fs::path common_dir_of(const fs::path& git_dir) {
  return path_in(git_dir / "commondir").value_or(git_dir);
}

void grant_repository(ViewRequest& request) {
  const bool can_write = is_granted(request.working_folder, request.write);
  if (!can_write && !is_granted(request.working_folder, request.read)) return;
  const auto repository = Repository::around(request.working_folder);
  // A repository of dotfiles is no reason to show the home.
  if (!repository || is_within(request.user_home, repository->main_work_tree()) ||
      is_within(request.user_home, repository->work_tree))
    return;
  const auto add = [&](const fs::path& path, std::vector<fs::path>& grants) {
    if (!is_granted(path, request.write) && !is_granted(path, request.read)) grants.push_back(path);
  };
  add(repository->common_dir, can_write ? request.write : request.read);
  // Without the rest of the work tree, git would take its files for deleted.
  add(repository->work_tree, request.read);
  // And `git worktree prune` would forget the worktrees that it cannot see.
  for (const fs::path& git_dir : paths_in(repository->common_dir / "worktrees")) {
    const auto dot_git = path_in(git_dir / "gitdir");
    if (dot_git && dot_git->filename() == ".git" && path_in(*dot_git, "gitdir: ") == git_dir)
      add(*dot_git, request.read);
  }
}

HostGit::HostGit(const std::vector<fs::path>& writable) {
  const auto found = resolve(find_program("git").value_or(program_));
  if (found && !is_granted(found->path, writable) &&
      std::ranges::none_of(found->links,
                           [&](const auto& link) { return is_granted(link.first, writable); }))
    program_ = found->path;
}

std::optional<std::string> HostGit::run(std::vector<std::string> words) const {
  words.insert(words.begin(), program_);
  auto result = run_program(std::move(words));
  return result && result->succeeded ? std::optional(std::move(result->output)) : std::nullopt;
}

std::optional<std::string> HostGit::run_in(const fs::path& git_dir, const fs::path& work_tree,
                                           std::vector<std::string> words) const {
  words.insert(words.begin(), {"-C", work_tree, "--git-dir", git_dir, "--work-tree", work_tree,
                               "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"});
  return run(std::move(words));
}

}  // namespace postern::confine
