#include "sandbox/native/git_guard.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "config/read_confinement.hpp"

namespace postern::confine {
namespace {

constexpr int max_include_depth = 10;  // As in git.

// Calls `act` for each entry whose key is `path` or a folder above it.
template <class Map, class Action>
void for_each_above(Map& map, fs::path path, const Action& act) {
  for (; path.has_relative_path(); path = path.parent_path()) {
    if (const auto found = map.find(path); found != map.end()) act(found->first, found->second);
  }
}

bool is_link(const fs::path& path) {
  std::error_code absent;
  return fs::is_symlink(path, absent);
}

// So that one failure leaves nothing else armed.
template <class Step>
void attempt(GuardScope& scope, const Step& step) {
  try {
    step();
  } catch (const std::exception& error) {
    scope.warn(fmt::format("{}; look at it before you run git there", error.what()));
  }
}

}  // namespace

GitGuard::GitGuard(std::vector<fs::path> named, GitConfig global, const HostGit& git,
                   GuardScope& scope, Covers& covers)
    : named_(std::move(named)),
      global_(std::move(global)),
      git_(git),
      scope_(scope),
      covers_(covers) {
  for (const auto& [path, place] : scope.view.places) {
    if (scope.is_writable(path) && is_git_dir(path)) add_git_dir(path);
  }
}

// `--write .git`, or something in it, hands that over.
std::vector<fs::path> GitGuard::granted_in(const fs::path& dir) const {
  std::vector<fs::path> granted;
  for (const fs::path& grant : named_) {
    if (is_within(dir, grant) ? grant.filename() == ".git" : is_within(grant, dir))
      granted.push_back(grant);
  }
  return granted;
}

void GitGuard::add_git_dir(const fs::path& dir) {
  if (!git_dirs_.try_emplace(dir, dir, !has_started_, granted_in(dir), scope_).second) return;
  touched_.insert(dir);
  // The links in it came before it was known for a git folder, or their turn has not come yet.
  std::error_code error;
  for (fs::recursive_directory_iterator at(dir, error), end; at != end; at.increment(error)) {
    if (at->path().filename() == "objects" || at->path().filename() == "refs")
      at.disable_recursion_pending();
    if (at->is_symlink(error))
      visit({at->path().parent_path().native(), at->path().filename().native(),
             TreeWatch::Type::link});
  }
}

void GitGuard::visit(const TreeWatch::Entry& entry) {
  const auto& name = entry.name;
  if (name == "HEAD" || name == "objects" || name == "refs" || name == "commondir") {
    if (scope_.is_writable(entry.folder) && is_git_dir(entry.folder)) add_git_dir(entry.folder);
  }
  if (name == ".git" && scope_.is_writable(entry.path())) {
    const fs::path path = entry.path();
    dot_gits_.try_emplace(path, has_started_ ? "" : git_dir_named_by(path).value_or(""));
    if (has_started_) check_dot_git(path);
  }
  if (entry.type != TreeWatch::Type::link) return;
  // Through one, git would read its orders from elsewhere, or write over a file of the user's.
  for_each_above(git_dirs_, entry.folder, [&](const fs::path&, const GitDirGuard& guard) {
    const fs::path link = entry.path();
    if (!has_started_) old_links_.insert(link);
    std::error_code gone;
    // `git init` makes such a link to see whether it can, and removes it.
    if (has_started_ && !old_links_.contains(link) && guard.guards(link) &&
        !contains(name, ".refused-") &&
        !(name.size() == 7 && name.starts_with('t') && fs::read_symlink(link, gone) == "testing"))
      scope_.set_aside(link);
  });
}

void GitGuard::observe(const std::string& folder, std::string_view name, unsigned event) {
  if (folder.empty()) {
    for (auto& [dir, config] : configs_) config.observe(false, name, event);
  }
  for_each_above(configs_, folder, [&](const fs::path& dir, PrivateGitConfig& config) {
    config.observe(dir == folder, name, event);
  });
  if ((event & IN_OPEN) != 0) return;
  for_each_above(git_dirs_, folder,
                 [&](const fs::path& dir, const GitDirGuard&) { touched_.insert(dir); });
}

// Covers keep a folder from being removed. That would be in the way for a clone in a build folder,
// and a bare repository among a project's tracked files would look changed.
bool GitGuard::deserves_covers(const fs::path& dir) const {
  if (!covers_.has(dir / "config") || is_there(dir / "commondir")) return false;
  if (scope_.view.places.contains(dir) || dir.parent_path() == scope_.view.working_folder)
    return dir.filename() == ".git" || scope_.view.places.contains(dir);
  if (dir.filename() != ".git") {
    return std::ranges::any_of(configs_,
                               [&](const auto& outer) { return is_within(dir, outer.first); });
  }
  const auto outer = Repository::around(dir.parent_path().parent_path());
  return !outer || scope_.view.places.contains(dir.parent_path()) ||
         !git_.run_in(outer->git_dir, outer->work_tree, {"check-ignore", "-q", dir.parent_path()});
}

void GitGuard::pin_way_to(const fs::path& path) {
  for (auto folder = path.parent_path(); scope_.is_writable(folder);
       folder = folder.parent_path()) {
    if (!covers_.is_covered(folder) && pinned_.insert(folder).second) covers_.pin(folder);
  }
}

void GitGuard::hold(const fs::path& path) {
  pin_way_to(path);
  if (held_.insert(path).second) covers_.make_read_only(path);
}

void GitGuard::cover_git_dir(const fs::path& dir, TreeWatch& watch) {
  GitDirGuard& guard = git_dirs_.at(dir);
  const fs::path config = dir / "config";
  const fs::path hooks = dir / "hooks";
  if (!guard.guards(config) && !guard.guards(hooks)) return;
  // As a mount of its own, it cannot be moved, and no hard link leads out of it.
  if (dir.filename() == ".git" && !covers_.is_covered(dir)) covers_.bind(dir, dir);
  pin_way_to(config);
  watch.watch_closely(dir);
  if (guard.guards(hooks)) {
    mkdir(hooks.c_str(), 0777);
    hold(hooks);
    guard.leave(hooks);
  }
  if (!guard.guards(config)) return;
  if (is_link(config)) {
    hold(config);
  } else {
    configs_.try_emplace(dir, config, fmt::format("config-{}", configs_.size()), scope_, covers_);
  }
  guard.leave(config);
}

// Whatever an include's condition says, since the sandbox could make it true.
void GitGuard::read_config(const fs::path& file, GitConfig& into, int depth) {
  const auto text = read_resolved(file);
  if (const auto found = resolve(file)) {
    for (const auto& [link, target] : found->links) old_links_.insert(link);
  }
  if (depth > 0 || is_link(file)) included_.try_emplace(file, text.value_or(""));
  for (const auto& [name, values] : parse_git_config(text.value_or("")).value_or(GitConfig())) {
    const GitKey key(name);
    const bool includes = key.section.starts_with("include") && key.name == "path";
    for (const auto& value : values) {
      into[name].push_back(value);
      if (includes && depth < max_include_depth)
        read_config(file.parent_path() / expand_home(value), into, depth + 1);
    }
  }
}

std::vector<fs::path> GitGuard::hook_folders(const fs::path& work_tree) const {
  const auto git_dir = git_dir_named_by(work_tree / ".git");
  if (!git_dir) return {};
  const fs::path common_dir = common_dir_of(*git_dir);
  std::vector<fs::path> folders{common_dir / "hooks"};
  const auto own = hooks_paths_.find(common_dir);
  for (const auto& value :
       own != hooks_paths_.end() ? own->second : values_of(global_, "core.hookspath")) {
    if (value.empty()) continue;
    folders.push_back((work_tree / expand_home(value) / "").lexically_normal().parent_path());
    // husky generates this one, whose hooks run those of the folder above.
    if (folders.back().filename() == "_") folders.push_back(folders.back().parent_path());
  }
  return folders;
}

// A folder that git tracks must be writable, or a merge would stop half-way.
void GitGuard::protect_hooks_path(const fs::path& work_tree, const fs::path& git_dir) {
  for (const fs::path& folder : hook_folders(work_tree)) {
    for (const fs::path& hook : paths_in(folder)) hooks_[hook] = read_resolved(hook).value_or("");
    if (is_within(folder, git_dir) && folder.filename() != "hooks" && scope_.is_writable(folder))
      make_folders_without_links(folder);
    const auto found = resolve(folder);
    if (!found || !is_real_folder(found->path) || !scope_.is_writable(found->path) ||
        found->path == common_dir_of(git_dir) / "hooks" ||
        !configs_.contains(common_dir_of(git_dir)))
      continue;
    const fs::path& path = found->path;
    const auto grants_it = [&](const fs::path& grant) {
      return is_within(path, grant) && !is_within(work_tree, grant);
    };
    if (std::ranges::any_of(named_, grants_it) || is_within(work_tree, path) ||
        !git_.run_in(git_dir, work_tree, {"--literal-pathspecs", "ls-files", "--", path})
             .value_or("")
             .empty())
      continue;
    if (path.filename() != "_") {
      hold(path);
      continue;
    }
    // `npm install` writes husky's again, so the sandbox gets a copy.
    const std::string name = fmt::format("hooks-{}", hooks_.size());
    fs::copy(path, scope_.copies / name,
             fs::copy_options::recursive | fs::copy_options::copy_symlinks |
                 fs::copy_options::skip_existing);
    covers_.bind(path, fs::path(git_copies_folder) / name);
  }
}

void GitGuard::protect(TreeWatch& watch) {
  // The user's own, or a file that it includes, may lie in a grant.
  for (const char* file : {"~/.gitconfig", "~/.config/git/config"}) {
    GitConfig known_already;
    read_config(expand_home(file), known_already, 1);
  }
  for (const auto& [dir, guard] : git_dirs_) {
    if (deserves_covers(dir)) cover_git_dir(dir, watch);
    GitConfig config = global_;
    for (const char* name : {"config", "config.worktree"}) read_config(dir / name, config);
    std::ranges::copy(values_of(config, "core.hookspath"),
                      std::back_inserter(hooks_paths_[common_dir_of(dir)]));
  }
  // The working folder may lie below the top of its work tree, which is then not writable.
  if (const auto own = Repository::around(scope_.view.working_folder)) {
    const fs::path dot_git = own->work_tree / ".git";
    dot_gits_.try_emplace(dot_git, own->git_dir);
    if (own->git_dir != dot_git && scope_.is_writable(dot_git)) hold(dot_git);
  }
  for (const auto& [dot_git, git_dir] : dot_gits_) {
    if (!git_dir.empty()) protect_hooks_path(dot_git.parent_path(), git_dir);
  }
  has_started_ = true;
}

// A git folder that the sandbox can write is guarded wherever it lies, but for one in its home. Any
// other is the user's, and would bring its own `core.hooksPath` to the sandbox's files.
void GitGuard::check_dot_git(const fs::path& dot_git) {
  const auto target = git_dir_named_by(dot_git);
  if (!target || !scope_.is_writable(dot_git)) return;
  if (!is_within(*target, scope_.state_dir) &&
      (scope_.is_writable(*target) || *target == dot_gits_.at(dot_git) ||
       Repository::at(dot_git.parent_path())))
    return;
  scope_.set_aside(dot_git);
}

void GitGuard::check_included(const fs::path& file, const std::string& before) {
  const auto found = resolve(file);
  if (!found || read_plain(found->path) == before) return;
  for (const auto& [link, target] : found->links) {
    if (scope_.is_writable(link) && !old_links_.contains(link)) return scope_.set_aside(link);
  }
  if (scope_.is_writable(found->path) && std::ranges::count(named_, found->path) == 0)
    disarm_git_config(found->path, before, scope_);
}

void GitGuard::check(TreeWatch& watch, bool all) {
  const auto touched = std::exchange(touched_, {});
  for (auto& [dir, config] : configs_) {
    if (all || touched.contains(dir)) config.check(watch);
  }
  if (!all && touched.empty()) return;
  for (const fs::path& path : held_) {
    if (covers_.is_covered(path)) continue;
    covers_.make_read_only(path);
    if (const auto dir = git_dirs_.find(path.parent_path()); dir != git_dirs_.end())
      dir->second.resume(path);
  }
  for (auto& [dir, guard] : git_dirs_) {
    if (all || touched.contains(dir)) guard.check();
  }
  if (!all) return;
  for (const auto& [file, before] : included_) check_included(file, before);
  for (const auto& [dot_git, git_dir] : dot_gits_) check_dot_git(dot_git);
}

void GitGuard::report_hooks() {
  for (const auto& [dot_git, old_git_dir] : dot_gits_) {
    for (const fs::path& folder : hook_folders(dot_git.parent_path())) {
      for (const fs::path& hook : paths_in(folder)) {
        const auto text = read_resolved(hook);
        const auto is_known = [&](const auto& old) {
          return old.second == text &&
                 (old.first == hook ||
                  (!hooks_.contains(hook) && old.first.filename() == hook.filename()));
        };
        if (!text || hook.extension() == ".sample" || contains(hook.native(), ".refused-") ||
            std::ranges::any_of(hooks_, is_known))
          continue;
        scope_.warn(fmt::format(
            "{} has changed, and git on the host runs it as a hook; read it first", hook.string()));
      }
    }
  }
}

void GitGuard::finish() {
  for (auto& entry : git_dirs_) attempt(scope_, [&] { entry.second.finish(); });
  for (const auto& entry : included_)
    attempt(scope_, [&] { check_included(entry.first, entry.second); });
  for (const auto& entry : dot_gits_) attempt(scope_, [&] { check_dot_git(entry.first); });
  for (auto& entry : configs_) attempt(scope_, [&] { entry.second.carry_back(); });
  report_hooks();
}

}  // namespace postern::confine
