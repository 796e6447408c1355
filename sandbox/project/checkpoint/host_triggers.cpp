#include "sandbox/project/checkpoint/host_triggers.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "sandbox/native/git_keys.hpp"
#include "sandbox/project/checkpoint/refs.hpp"
#include "sandbox/project/project.hpp"

namespace postern::checkpoint {
namespace {

// In any folder. Each stands for a file, or for all that is in a folder.
constexpr auto well_known = std::to_array<std::string_view>(
    {// Managers of git's hooks.
     ".githooks", ".husky", ".lefthook", ".lefthook.yml", "lefthook.yml", "lefthook.yaml",
     "lefthook-local.yml", ".pre-commit-config.yaml",
     // Shells, on entering the folder.
     ".envrc", ".autoenv", ".autoenv.zsh", "mise.toml", ".mise.toml", "mise.local.toml",
     ".mise.local.toml", ".rvmrc", ".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv",
     // Editors and debuggers, on opening it.
     ".vscode/tasks.json", ".vscode/settings.json", ".vscode/launch.json", ".vscode/mcp.json",
     ".devcontainer", ".devcontainer.json", ".idea", ".run", ".zed", ".dir-locals.el", ".exrc",
     ".nvim.lua", ".nvimrc", ".vimrc", ".lvimrc", ".gdbinit", ".lldbinit",
     // Agents that are started outside the sandbox.
     ".mcp.json", ".claude/settings.json", ".claude/settings.local.json", ".claude/hooks",
     ".codex/config.toml", ".codex/hooks.json", ".gemini/settings.json", ".cursor/mcp.json",
     ".cursor/hooks.json", "opencode.json", "opencode.jsonc", ".opencode/plugin",
     ".opencode/plugins",
     // Package managers, on any command.
     ".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", ".cargo/config", ".cargo/config.toml",
     ".mvn/extensions.xml", ".mvn/jvm.config",
     // CI, after a push.
     ".github/workflows", ".gitlab-ci.yml"});

constexpr std::size_t max_configurations = 200;

bool is_well_known(std::string_view from_root) {
  if (from_root.ends_with(".code-workspace") || from_root.ends_with("/.git")) return true;
  for (auto rest = from_root; !rest.empty();) {
    rest = cut(rest, '/').second;
    if (rest.empty() || rest.starts_with("node_modules/")) break;
    for (const auto name : well_known) {
      // The second is a link that stands for a folder such as .vscode.
      if (name.front() == rest.front() && (is_within(rest, name) || is_within(name, rest)))
        return true;
    }
  }
  return false;
}

bool is_git_configuration(std::string_view git_part) {
  const auto name = name_of(git_part);
  return (name == "config" || name == "config.worktree") && !contains(git_part, "refs/");
}

// The guard has given it a name that git does not look for.
bool is_set_aside(std::string_view hook) {
  return name_of(parent_of(hook)) == "hooks" && contains(name_of(hook), ".refused-");
}

bool is_obeyed_by_git(std::string_view git_part) {
  if (git_part.starts_with("refs/") || git_part.starts_with("logs/")) return false;
  if (git_part == "hooks" || git_part.starts_with("hooks/") || contains(git_part, "/hooks/"))
    return !git_part.ends_with(".sample") && !is_set_aside(git_part);
  return is_git_configuration(git_part) || name_of(git_part) == "commondir" ||
         git_part.ends_with("info/attributes") || name_of(git_part) == "git-rebase-todo";
}

// A setting that starts no program, and sends no push elsewhere.
bool is_routine(std::string_view setting, const std::set<std::string>& old) {
  const auto [key, value] = cut(setting, '\n');
  if (!confine::names_url_of_repository(key)) return confine::is_routine_setting(key, old.empty());
  const auto has_key = [name = key](std::string_view one) { return cut(one, '\n').first == name; };
  return !contains(value, "::") && std::ranges::none_of(old, has_key);
}

}  // namespace

HostTriggers::HostTriggers(const Checkpoint& before, const Checkpoint& after, const Scope& scope,
                           BlobStore& store)
    : scope_(scope), store_(store) {
  for (const auto& file :
       {user_home() / ".gitconfig", user_config_dir().parent_path() / "git/config"}) {
    if (std::error_code absent; fs::is_regular_file(file, absent))
      add_configured(read_settings("--file", file), scope.root, file.parent_path());
  }
  std::vector<const Entry*> links;
  for (const Checkpoint* checkpoint : {&before, &after}) {
    for (const Entry& entry : checkpoint->entries) {
      if (entry.kind == Kind::link) links.push_back(&entry);
      if (entry.kind != Kind::file || !name_of(entry.path).starts_with("config")) continue;
      const auto part = scope.git_part(entry.path);
      if (!part || !is_git_configuration(*part)) continue;
      const auto folder = parent_of(entry.path);
      add_configured(settings_in(&entry),
                     is_within(folder, scope.git_dir) ? scope.root : parent_of(folder), folder);
    }
  }
  for (const Entry* link : links) {
    if (contains(link->path)) add(fs::path(link->path).parent_path() / link->content);
  }
}

HostTriggers::Settings HostTriggers::read_settings(const std::string& option,
                                                   const std::string& source) const {
  try {
    const auto text =
        run_git(store_.repository(), {"config", option, source, "--no-includes", "-z", "--list"});
    Settings settings;
    for (const auto setting : split(text, '\0')) {
      if (!setting.empty()) settings.emplace(setting);
    }
    return settings;
  } catch (const std::runtime_error&) {
    return {"unreadable"};
  }
}

const HostTriggers::Settings& HostTriggers::settings_in(const Entry* entry) {
  const std::string id = entry != nullptr && entry->kind == Kind::file ? entry->content : "";
  const auto [found, is_new] = by_blob_.try_emplace(id);
  if (is_new && !id.empty())
    found->second =
        by_blob_.size() > max_configurations ? Settings{"unread"} : read_settings("--blob", id);
  return found->second;
}

void HostTriggers::add_configured(const Settings& settings, const fs::path& worktree,
                                  const fs::path& folder) {
  for (const auto& setting : settings) {
    const auto [key, value] = cut(setting, '\n');
    if (value.empty()) continue;
    const fs::path path = value.starts_with("~/") ? user_home() / value.substr(2) : value;
    if (key == "core.hookspath" || key == "core.fsmonitor") add(worktree / path);
    if (key.starts_with("include") && key.ends_with(".path")) add(folder / path);
  }
}

void HostTriggers::add(const fs::path& path) {
  std::string normal = path.lexically_normal();
  if (normal.ends_with('/')) normal.pop_back();
  named_.insert(std::move(normal));
}

bool HostTriggers::contains(std::string_view path) const {
  for (auto rest = path; rest.size() > scope_.root.size(); rest = parent_of(rest)) {
    if (named_.contains(rest)) return true;
  }
  if (const auto part = scope_.git_part(path)) return is_obeyed_by_git(*part);
  return is_well_known(path.substr(scope_.root.size()));
}

bool HostTriggers::are_touched_by(const FileChange& change) {
  const Entry& entry = change.either();
  if (entry.is_folder()) return false;
  const auto part = scope_.git_part(entry.path);
  if (part && is_git_configuration(*part) && entry.kind == Kind::file) {
    const Settings& old = settings_in(change.before);
    return std::ranges::any_of(settings_in(change.after), [&](const std::string& setting) {
      if (const auto [key, value] = cut(setting, '\n'); key == "core.worktree") {
        const fs::path worktree = (fs::path(parent_of(entry.path)) / value).lexically_normal();
        if (is_within(worktree.native(), scope_.root)) return false;  // A submodule's.
      }
      return !old.contains(setting) && !is_routine(setting, old);
    });
  }
  if (entry.kind == Kind::file && part && name_of(*part) == "commondir")
    return change.after != nullptr &&
           (*part == "commondir" || first_line_of(&entry, store_) != "../..");
  if (entry.kind == Kind::file && name_of(entry.path) == ".git") {
    if (change.before != nullptr) return change.after != nullptr;
    const fs::path named(cut(first_line_of(&entry, store_), ' ').second);
    const std::string folder = (parent_of(entry.path) / named).lexically_normal();
    return !(is_within(folder, scope_.git_dir) ||
             (is_within(folder, scope_.root) && scope_.git_part(folder)));
  }
  return contains(entry.path);
}

}  // namespace postern::checkpoint
