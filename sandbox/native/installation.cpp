#include "sandbox/native/installation.hpp"

#include <array>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/text.hpp"
#include "sandbox/native/paths.hpp"

namespace postern::confine {
namespace {

constexpr std::size_t max_interpreters = 8;

// For `#!/usr/bin/env node`, both of them.
std::vector<std::string> named_by_first_line(const fs::path& script) {
  std::array<char, 256> start{};
  std::ifstream(script).read(start.data(), start.size() - 1);
  const std::string_view line = cut(start.data(), '\n').first;
  std::istringstream words{std::string(line.starts_with("#!") ? line.substr(2) : "")};
  std::string first;
  if (!(words >> first)) return {};
  for (std::string word; first.ends_with("/env") && words >> word;) {
    if (!word.starts_with('-') && !contains(word, "=")) return {first, word};
  }
  return {first};
}

bool may_name(const fs::path& script, const fs::path& interpreter,
              const std::vector<fs::path>& untrusted) {
  const auto is_untrusted = [&](const fs::path& path) {
    const auto real = resolve(path);
    return !real || is_within_any(real->path, untrusted);
  };
  return untrusted.empty() || !is_untrusted(script) || is_untrusted(interpreter) ||
         find_program(interpreter.filename()) == interpreter;
}

// Never a whole prefix, since ~/.local and ~/.cargo hold secrets beside their `bin`.
void add_companions(const fs::path& file, const fs::path& home, std::vector<fs::path>& paths) {
  if (const auto packages = node_modules_around(file)) {
    paths.push_back(*packages);
    return;
  }
  const fs::path prefix = file.parent_path().parent_path();
  if (file.parent_path().filename() != "bin" || prefix == home) return;
  for (const char* name : {"lib", "lib64", "libexec", "pyvenv.cfg"}) {
    std::error_code absent;
    if (!fs::is_symlink(prefix / name, absent) && !absent) paths.push_back(prefix / name);
  }
  if (prefix != home / ".local") paths.push_back(prefix / "bin");
}

}  // namespace

bool is_program(const fs::path& path) {
  std::error_code absent;
  return fs::is_regular_file(path, absent) && access(path.c_str(), X_OK) == 0;
}

std::optional<fs::path> node_modules_around(const fs::path& file) {
  const auto at = file.native().find("/node_modules/");
  if (at == std::string::npos) return std::nullopt;
  return file.native().substr(0, at) + "/node_modules";
}

std::optional<fs::path> find_program(const std::string& name) {
  if (contains(name, "/"))
    return is_program(name) ? std::optional(fs::absolute(name)) : std::nullopt;
  const char* folders = secure_getenv("PATH");
  for (const auto folder : split(folders == nullptr ? "/usr/bin:/bin" : folders, ':')) {
    if (const auto path = fs::path(folder) / name; is_program(path)) return fs::absolute(path);
  }
  return std::nullopt;
}

std::vector<fs::path> with_interpreters(const fs::path& program,
                                        const std::vector<fs::path>& untrusted) {
  std::vector<fs::path> programs{program};
  for (std::size_t index = 0; index < std::min(programs.size(), max_interpreters); ++index) {
    for (const auto& name : named_by_first_line(programs[index])) {
      auto found = find_program(name);
      if (found && (!contains(name, "/") || may_name(programs[index], *found, untrusted)))
        programs.push_back(std::move(*found));
    }
  }
  return programs;
}

std::vector<fs::path> installation_of(const fs::path& program, const fs::path& home,
                                      const std::vector<fs::path>& untrusted) {
  std::vector<fs::path> paths;
  for (const fs::path& one : with_interpreters(program, untrusted)) {
    const auto real = resolve(one);
    if (!real || link_out_of(untrusted, *real)) continue;
    add_companions(real->path, home, paths);
    // A virtual environment's interpreter is a link out of it.
    std::error_code absent;
    if (fs::exists(one.parent_path().parent_path() / "pyvenv.cfg", absent))
      add_companions(fs::canonical(one.parent_path()) / one.filename(), home, paths);
    paths.push_back(one);
  }
  return paths;
}

}  // namespace postern::confine
