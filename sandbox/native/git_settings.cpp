#include "sandbox/native/git_settings.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/read_confinement.hpp"
#include "sandbox/native/git_keys.hpp"
#include "sandbox/native/installation.hpp"

namespace postern::confine {
namespace {

// A hidden file that is tracked cleans to what the index has. One that is not cannot be added.
constexpr std::string_view hiding_filter =
    "[filter \"postern-hide\"]\n"
    "\tclean = \"git cat-file blob :%f 2>/dev/null || "
    "{ echo postern hides %f from this sandbox >&2; false; }\"\n"
    "\tsmudge = cat\n"
    "\trequired = true\n";

bool is_shown(const View& view, const fs::path& path) {
  return view.shows_host(path, GrantedPath::Access::read);
}

// A pager or an editor that the sandbox does not have would stop git, where its default works.
bool works_inside(std::string_view name, const std::string& value, const View& view) {
  if (name == "core.hookspath")
    return !value.starts_with('~') && (!value.starts_with('/') || is_shown(view, value));
  if (!list_has("core.pager,core.editor,sequence.editor,interactive.difffilter,diff.external",
                name) &&
      !name.starts_with("pager."))
    return true;
  const auto program = find_program(std::string(cut(value, ' ').first));
  const auto found = program ? resolve(*program) : std::nullopt;
  return found && is_shown(view, found->path);
}

// As a pattern of git's that fits nothing else. A line has no way to hold blanks and breaks alike.
std::string pattern_for(const fs::path& path) {
  std::string pattern;
  for (const char c : path.native()) {
    if (contains("*?[\\", {&c, 1})) pattern += '\\';
    pattern += c == ' ' || is_control(c) ? '?' : c;
  }
  return pattern;
}

}  // namespace

std::string ignore_lines(const std::set<fs::path>& paths) {
  std::string lines = "\n";
  for (const fs::path& path : paths) lines += fmt::format("/{}\n", pattern_for(path));
  return lines;
}

GitSettings::GitSettings(const HostGit& git, GuardScope& scope) : scope_(scope) {
  auto listed = git.run({"config", "--list", "--null", "--show-scope"});
  if (!listed) listed = git.run({"-C", "/", "config", "--list", "--null", "--show-scope"});
  const std::string text = listed.value_or("");
  const auto words = split(text, '\0');
  shared_ = format_git_setting("include.path", "/etc/gitconfig");
  if (!is_shown(scope.view, "/etc/gitconfig")) shared_.clear();
  for (std::size_t at = 0; at + 1 < words.size(); at += 2) {
    if (words[at] != "global") continue;
    const std::string key(cut(words[at + 1], '\n').first);
    const std::string value(key == words[at + 1] ? "true" : cut(words[at + 1], '\n').second);
    global_[key].push_back(value);
    if (is_shared_setting(key, value) && works_inside(key, value, scope.view))
      shared_ += format_git_setting(key, value);
  }
  ignore_ = user_file("core.excludesfile", "ignore");
  attributes_ = user_file("core.attributesfile", "attributes");
  const auto copy = [&](const char* key, const std::string& content) {
    if (!content.empty() || global_.contains(key))
      shared_ += format_git_setting(key, put(key, content));
  };
  copy("core.excludesfile", ignore_);
  copy("core.attributesfile", attributes_);
  for (const char* key : {"commit.template", "mailmap.file", "diff.orderfile"}) {
    // A relative one is in the work tree.
    const auto paths = values_of(global_, key);
    if (!paths.empty() && expand_home(paths.back()).starts_with('/')) copy(key, user_file(key, ""));
  }
}

std::string GitSettings::user_file(const char* key, const char* usual_name) const {
  const char* chosen = secure_getenv("XDG_CONFIG_HOME");
  const fs::path usual = chosen != nullptr && chosen[0] == '/' ? chosen : expand_home("~/.config");
  const auto paths = values_of(global_, key);
  const auto found =
      resolve(paths.empty() ? usual / "git" / usual_name : fs::path(expand_home(paths.back())));
  // An earlier sandbox could have made such a link, to be given another file.
  if (!found || std::ranges::any_of(
                    found->links, [&](const auto& link) { return scope_.is_writable(link.first); }))
    return "";
  return read_plain(found->path).value_or("");
}

std::string GitSettings::put(const std::string& name, std::string_view text) const {
  if (!replace_file(scope_.copies / name, text)) must(-1, "write", scope_.copies / name);
  return fs::path(git_copies_folder) / name;
}

void GitSettings::refresh_identity(const fs::path& home) const {
  const fs::path file = home / ".gitconfig";
  const auto text = read_plain(file);
  const auto own = parse_git_config(text.value_or("?"));
  if (!own) return;
  GitConfig changes;
  for (const char* key : {"user.name", "user.email"}) {
    if (!own->contains(key) || !global_.contains(key)) continue;
    if (own->at(key).back() != global_.at(key).back()) changes[key] = {global_.at(key).back()};
  }
  if (!changes.empty()) replace_file(file, with_changes(*text, changes));
}

void GitSettings::write(const std::map<fs::path, std::set<fs::path>>& hidden) const {
  std::string text = shared_ + std::string(hidden.empty() ? "" : hiding_filter);
  int count = 0;
  for (const auto& [git_dir, paths] : hidden) {
    const std::string ignore = ignore_ + ignore_lines(paths);
    std::string attributes = attributes_ + "\n";
    for (const fs::path& path : paths)
      attributes += fmt::format("/{} filter=postern-hide\n", pattern_for(path));
    const std::string name = fmt::format("hide-{}", ++count);
    const std::string settings =
        format_git_setting("core.excludesfile", put(name + ".ignore", ignore)) +
        format_git_setting("core.attributesfile", put(name + ".attributes", attributes));
    text += format_git_setting(fmt::format("includeIf.gitdir:{}.path", pattern_for(git_dir)),
                               put(name, settings));
  }
  put(std::string(git_settings_file), text);
}

}  // namespace postern::confine
