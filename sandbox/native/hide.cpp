#include "sandbox/native/hide.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/read_confinement.hpp"
#include "sandbox/native/guarded_files.hpp"

namespace postern::confine {
namespace {

Glob compiled(std::string_view pattern) {
  auto glob = Glob::compile(pattern, Separator::slash);
  if (!glob) throw std::runtime_error(fmt::format("cannot hide '{}': {}", pattern, glob.error()));
  return std::move(*glob);
}

// If `name` is that of an editor's backup, swap file or draft, the name of the file being edited.
std::string_view edited_name(std::string_view name) {
  if (name.size() > 2 && name.starts_with('#') && name.ends_with('#'))
    return name.substr(1, name.size() - 2);
  for (const std::string_view ending : {"~", ".swp", ".swo", "___jb_tmp___", "___jb_old___"}) {
    if (name.ends_with(ending)) return name.substr(0, name.size() - ending.size());
  }
  return {};
}

}  // namespace

std::optional<RootedPattern> RootedPattern::of(const std::string& pattern, const fs::path& base) {
  constexpr std::string_view special = "*?[]{}\\";
  std::string text = expand_home(pattern);
  while (text.ends_with('/')) text.pop_back();
  if (text.ends_with("/**")) text.resize(text.size() - 3);
  const auto slash = text.rfind('/', text.find_first_of(special));
  if (slash == std::string::npos || slash == 0) return std::nullopt;
  const auto found = resolve(base / text.substr(0, slash));
  if (!found || found->path == "/") return std::nullopt;
  std::string escaped;
  for (const char c : found->path.native())
    escaped.append(contains(special, {&c, 1}) ? "\\" : "") += c;
  return RootedPattern{found->path, escaped + text.substr(slash)};
}

Hider::Hider(const std::vector<std::string>& patterns, std::vector<fs::path> bases, Covers& covers)
    : bases_(std::move(bases)), covers_(covers) {
  for (const std::string& written : patterns) {
    std::string pattern = expand_home(written);
    while (pattern.size() > 1 && pattern.ends_with('/')) pattern.pop_back();
    if (pattern.starts_with("**/") && !contains(pattern.substr(3), "/")) pattern.erase(0, 3);
    const bool is_name = !contains(pattern, "/");
    // All that is in a folder, now or later, is hidden with the folder.
    if (pattern.ends_with("/**")) pattern.resize(pattern.size() - 3);
    if (pattern.starts_with("./")) pattern.erase(0, 2);
    (is_name ? names_ : paths_).push_back(compiled(pattern));
  }
}

bool Hider::fits_name(std::string_view name) const {
  return std::ranges::any_of(names_, [&](const Glob& glob) { return glob.matches(name); });
}

// A leading slash is the host's root, or as in .gitignore, the base.
bool Hider::fits_path(const fs::path& path) const {
  const std::string_view whole = path.native();
  return std::ranges::any_of(paths_, [&](const Glob& glob) {
    const std::size_t slash = glob.pattern().starts_with('/') ? 0 : 1;
    if (slash == 0 && glob.matches(whole)) return true;
    return std::ranges::any_of(bases_, [&](const fs::path& base) {
      return path != base && is_within(path, base) &&
             glob.matches(whole.substr(base.native().size() + slash));
    });
  });
}

bool Hider::is_in_base(const fs::path& path) const {
  return std::ranges::any_of(
      bases_, [&](const fs::path& base) { return path != base && is_within(path, base); });
}

void Hider::visit(const TreeWatch::Entry& entry) {
  if (names_.empty() && paths_.empty()) return;
  std::vector<std::string_view> names{entry.name};
  if (const auto edited = edited_name(entry.name); !edited.empty()) {
    names.push_back(edited);
    if (edited.starts_with('.')) names.push_back(edited.substr(1));
  }
  const bool by_name = std::ranges::any_of(names, [&](auto name) { return fits_name(name); });
  if (!by_name && (paths_.empty() || std::ranges::none_of(names, [&](auto name) {
                     return fits_path(fs::path(entry.folder) / name);
                   })))
    return;
  const fs::path path = entry.path();
  // git's own files, and a virtualenv that is called `.env`, are not what a pattern means.
  if (contains(path.native() + "/", "/.git/") ||
      (by_name && entry.type == TreeWatch::Type::folder && is_there(path / "pyvenv.cfg")))
    return;
  hide(path, !by_name);
  if (entry.type != TreeWatch::Type::link) return;
  if (const auto found = resolve(path); found && is_in_base(found->path) &&
                                        !is_real_folder(found->path) &&
                                        !contains(found->path.native(), "/.git/"))
    hide(found->path, true);
}

void Hider::hide(const fs::path& path, bool pins_way) {
  hidden_.insert(path);
  if (covers_.is_emptied(path)) return;
  covers_.empty(path);
  // Under another path, the next run would not know it.
  for (auto folder = path.parent_path(); pins_way && is_in_base(folder);
       folder = folder.parent_path()) {
    if (pinned_.insert(folder).second) covers_.pin(folder);
  }
}

void Hider::check() {
  std::erase_if(hidden_, [](const fs::path& path) { return !is_there(path); });
  for (const fs::path& path : hidden_) {
    if (!covers_.is_emptied(path)) covers_.empty(path);
  }
}

}  // namespace postern::confine
