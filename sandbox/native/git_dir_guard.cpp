#include "sandbox/native/git_dir_guard.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>
#include <re2/re2.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "sandbox/native/git_private_config.hpp"

namespace postern::confine {
namespace {

constexpr std::array configs{"config", "config.worktree"};
constexpr std::array todo_lists{"rebase-merge/git-rebase-todo", "sequencer/todo"};
constexpr auto attributes_file = "info/attributes";
constexpr auto rebase_strategy = "rebase-merge/strategy";
constexpr auto pick_options = "sequencer/opts";

bool is_exec(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of(" \t\r\v\f"), line.size()));
  return line.starts_with("exec") || line.starts_with('x');
}

bool names_driver(std::string_view line) {
  return !line.starts_with('#') &&
         (contains(line, "filter=") || contains(line, "diff=") || contains(line, "merge="));
}

// Any other is the name of a program.
bool is_builtin_strategy(std::string_view name) {
  return list_has("ort,recursive,resolve,octopus,ours,subtree", cut(name, '\n').first) &&
         is_alnum_or(name, "\n");
}

bool is_executable(const fs::path& file) {
  struct stat status{};
  return stat(file.c_str(), &status) == 0 && (status.st_mode & 0111) != 0;
}

// A hook that is a link stands for itself: what it leads to is only reported.
std::string hook_state(const fs::path& hook) {
  std::error_code no_link;
  const fs::path target = fs::read_symlink(hook, no_link);
  if (!no_link) return "link " + target.string();
  return (is_executable(hook) ? "executable " : "file ") + read_plain(hook).value_or("");
}

// git-lfs writes these whenever it finds them missing. They start nothing but git-lfs, and are
// empty for a moment.
bool is_lfs_hook(const fs::path& hook) {
  static const RE2 stock(
      R"re((#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \|\| \{ )re"
      R"re((echo >&2|printf >&2 "\\n%s\\n\\n") "(\\n|[\w ./'();,-])*"; exit 2; \}\n)re"
      R"re(git lfs (pre-push|post-checkout|post-commit|post-merge) "\$@"\n)?)re");
  struct stat status{};
  if (lstat(hook.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink != 1)
    return false;
  const auto text = read_plain(hook);
  return text && RE2::FullMatch(*text, stock);
}

}  // namespace

GitDirGuard::GitDirGuard(fs::path git_dir, bool is_old, std::vector<fs::path> granted,
                         GuardScope& scope)
    : dir_(std::move(git_dir)), granted_(std::move(granted)), scope_(scope) {
  if (!is_old) return;
  for (const char* name : configs) remember(dir_ / name);
  for (const char* name : todo_lists) remember(dir_ / name);
  for (const char* name : {"commondir", attributes_file, rebase_strategy, pick_options})
    remember(dir_ / name);
  for (const fs::path& hook : paths_in(dir_ / "hooks")) {
    if (!hook.has_extension()) before_[hook] = hook_state(hook);
  }
}

void GitDirGuard::remember(const fs::path& file) {
  if (auto text = read_resolved(file)) before_[file] = std::move(*text);
}

std::string GitDirGuard::before(const fs::path& file) const {
  return before_.contains(file) ? before_.at(file) : "";
}

bool GitDirGuard::guards(const fs::path& path) const {
  return scope_.is_writable(path) && std::ranges::none_of(granted_, [&](const fs::path& grant) {
           return is_within(path, grant);
         });
}

bool GitDirGuard::has_changed(const fs::path& file) const {
  return is_there(file) && guards(file) && read_resolved(file) != before(file);
}

void GitDirGuard::check() {
  // It sends git to another folder for the hooks and the configuration.
  if (const fs::path file = dir_ / "commondir"; has_changed(file)) {
    const bool is_worktree = dir_.parent_path().filename() == "worktrees";
    const auto text = read_plain(file);
    if (!is_worktree || text != "../..\n") {
      scope_.set_aside(file);
      if (is_worktree) replace_file(file, "../..\n");
    }
  }
  for (const char* name : configs) {
    if (has_changed(dir_ / name)) disarm_git_config(dir_ / name, before(dir_ / name), scope_);
  }
  check_hooks(true);
  comment_out(dir_ / attributes_file, names_driver);
}

void GitDirGuard::check_hooks(bool only_executable) {
  if (!guards(dir_ / "hooks") || !is_real_folder(dir_ / "hooks")) return;
  for (const fs::path& hook : paths_in(dir_ / "hooks")) {
    // No hook's name has a dot in it.
    if (hook.has_extension() || is_real_folder(hook) || !guards(hook)) continue;
    if ((!only_executable || is_executable(hook)) && hook_state(hook) != before(hook) &&
        !is_lfs_hook(hook))
      scope_.set_aside(hook);
  }
}

void GitDirGuard::comment_out(const fs::path& file, bool (*is_active)(std::string_view)) {
  if (!has_changed(file)) return;
  const auto text = read_plain(file);
  if (!text) return scope_.set_aside(file);
  const std::string old_text = before(file);
  const auto old_lines = split(old_text, '\n');
  const std::set<std::string_view> known(old_lines.begin(), old_lines.end());
  std::vector<std::string> lines;
  for (const auto line : split(*text, '\n'))
    lines.push_back((is_active(line) && !known.contains(line) ? "# " : "") + std::string(line));
  const std::string clean = join(lines, "\n");
  if (clean == *text) return;
  if (!replace_file(file, clean)) return scope_.set_aside(file);
  scope_.warn(fmt::format(
      "new lines in {} would have made git on the host run a program, so they are now comments",
      file.string()));
}

void GitDirGuard::finish() {
  check();
  check_hooks(false);
  for (const char* name : todo_lists) comment_out(dir_ / name, is_exec);
  if (const fs::path file = dir_ / rebase_strategy;
      has_changed(file) && !is_builtin_strategy(read_plain(file).value_or("?")))
    scope_.set_aside(file);
  if (const fs::path file = dir_ / pick_options; has_changed(file)) {
    const auto options = parse_git_config(read_plain(file).value_or("?"));
    if (!options || options->contains("options.gpg-sign") ||
        !std::ranges::all_of(values_of(*options, "options.strategy"), is_builtin_strategy))
      scope_.set_aside(file);
  }
}

}  // namespace postern::confine
