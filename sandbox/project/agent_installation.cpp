#include "sandbox/project/agent_installation.hpp"

#include <algorithm>
#include <array>
#include <fstream>

#include <fmt/core.h>
#include <re2/re2.h>

#include "base/text.hpp"
#include "config/read_confinement.hpp"
#include "policy/glob.hpp"
#include "sandbox/native/installation.hpp"
#include "sandbox/project/project.hpp"
#include "sandbox/project/variables.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

constexpr int max_launchers = 4;

void add_once(std::vector<std::string>& items, const std::string& item) {
  if (std::ranges::count(items, item) == 0) items.push_back(item);
}

// With `*` for each name that is a version, such as v22.1.0.
std::string versions_of(const fs::path& path) {
  static const RE2 version(R"(v?\d+(\.\d+)+([-+_].*)?)");
  fs::path pattern;
  for (const fs::path& name : path)
    pattern /= RE2::FullMatch(name.native(), version) ? "*" : glob_quoted(name.native());
  return pattern;
}

// A policy reads a binary's path as a glob only if it has a `*`.
std::string any_version_of(const fs::path& file) {
  const std::string pattern = versions_of(file);
  return contains(pattern, "*") ? pattern : file.native();
}

// A platform's package has a longer name. And while npm replaces a package, under an agent that may
// be running, it gives the old one a hidden name.
std::string package_pattern(const fs::path& root, const std::string& package) {
  const std::size_t name = package.find('/') + 1;
  return fmt::format("{0}/**/node_modules/{1}{{{2},{2}-*,.{2}-*}}/**", versions_of(root),
                     package.substr(0, name), package.substr(name));
}

// pnpm gives each version of a package a new folder, somewhere below one of these.
std::optional<fs::path> pnpm_root(const fs::path& file) {
  static const RE2 layout(R"(^(.*/store/v\d+/links)/|^(.*/global)/v?\d+/)");
  std::string store;
  std::string global;
  if (!RE2::PartialMatch(file.native(), layout, &store, &global)) return std::nullopt;
  return store + global;
}

// The folder that has the package, and those of its platforms, somewhere below it.
std::optional<fs::path> package_root(const fs::path& file, const Recipe& recipe) {
  const std::string& path = file.native();
  if (recipe.package.empty() || !contains(path, "/node_modules/" + recipe.package + "/"))
    return std::nullopt;
  return pnpm_root(file).value_or(path.substr(0, path.find("/node_modules/")));
}

// The program that a launcher script names. Its path may have links in it.
std::optional<fs::path> named_in(const fs::path& script, const Recipe& recipe) {
  static const RE2 word(R"((\$\{?\w+\}?|~)?(/[^"'\s]+))");
  std::array<char, 16384> start{};
  std::ifstream(script).read(start.data(), start.size() - 1);
  re2::StringPiece text(start.data());
  for (std::string base, rest; RE2::FindAndConsume(&text, word, &base, &rest);) {
    const fs::path from =
        base == "~" || contains(base, "HOME") ? user_home() : script.parent_path();
    std::error_code absent;
    fs::path file = fs::path(base.empty() ? rest : from.native() + rest).lexically_normal();
    if (fs::is_regular_file(file, absent) && !fs::equivalent(file, script) &&
        (package_root(file, recipe) || fs::path(rest).stem() == recipe.commands.front()))
      return file;
  }
  return std::nullopt;
}

// The program that a version manager's shim stands for.
std::optional<fs::path> behind_shim(const fs::path& shim, const std::string& command) {
  const fs::path top = shim.parent_path().parent_path();
  const bool is_volta = fs::canonical(shim).filename() == "volta-shim";
  if (!is_volta && shim.parent_path().filename() != "shims") return std::nullopt;
  std::string manager = is_volta ? "volta" : top.filename();
  if (manager.starts_with('.')) manager.erase(0, 1);
  std::error_code absent;
  const fs::path file = fs::canonical(answer_of({manager, "which", command}), absent);
  return absent ? std::nullopt : std::optional(file);
}

// Many a package's script only starts a native program, which is then the one to name.
bool has_native_program(const fs::path& root, const std::string& pattern, const Recipe& recipe) {
  const auto glob = Glob::compile(pattern, Separator::slash);
  std::error_code error;
  for (fs::recursive_directory_iterator
           at(root, fs::directory_options::skip_permission_denied, error),
       end;
       glob && at != end; at.increment(error)) {
    const fs::path& file = at->path();
    if (file.filename() == recipe.commands.front() && glob->matches(file.native()) &&
        !at->is_symlink() && at->is_regular_file() && confine::with_interpreters(file).size() == 1)
      return true;
  }
  return false;
}

}  // namespace

AgentInstallation find_installation(const Recipe& recipe) {
  AgentInstallation found;
  for (const auto& command : recipe.commands) {
    const auto on_path = confine::find_program(command);
    if (!on_path) continue;
    fs::path file = behind_shim(*on_path, command).value_or(fs::canonical(*on_path));
    for (int count = 0; count < max_launchers && !package_root(file, recipe); ++count) {
      const auto named =
          confine::with_interpreters(file).size() > 1 ? named_in(file, recipe) : std::nullopt;
      if (!named) break;
      file = fs::canonical(*named);
      // A sandbox follows links and shims by itself, but does not read scripts.
      for (const fs::path& path : {*named, file})
        add_once(found.read,
                 pnpm_root(path).value_or(confine::node_modules_around(path).value_or(path)));
    }
    const auto root = package_root(file, recipe);
    const fs::path runs = fs::canonical(confine::with_interpreters(file).back());
    if (root) {
      const std::string packages = package_pattern(*root, recipe.package);
      add_once(found.binaries, packages);
      if (runs != file && !has_native_program(*root, packages, recipe))
        add_once(found.binaries, any_version_of(runs));
    } else {
      add_once(found.binaries, any_version_of(runs));
      // An agent that updates itself moves this link, and a policy's paths follow links.
      if (runs == fs::canonical(*on_path)) add_once(found.binaries, *on_path);
    }
  }
  for (const auto& pattern : recipe.binaries) {
    if (std::ranges::count(found.binaries, expand_home(pattern)) == 0)
      add_once(found.binaries, pattern);
  }
  return found;
}

}  // namespace postern
