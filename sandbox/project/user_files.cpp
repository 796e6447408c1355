#include "sandbox/project/user_files.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <set>

#include <boost/algorithm/string/replace.hpp>
#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "config/read_confinement.hpp"
#include "policy/glob.hpp"
#include "sandbox/native/paths.hpp"
#include "sandbox/project/home_folder.hpp"
#include "sandbox/project/project.hpp"
#include "sandbox/project/settings_file.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;
namespace json = boost::json;

constexpr std::size_t max_files = 5000;
constexpr std::size_t max_folder_bytes = std::size_t{64} << 20;

// `path` has no link in it, and none that appears meanwhile is followed.
std::string read_file(const fs::path& path) {
  auto content = HomeFolder(path.parent_path()).read(path.filename());
  if (!content)
    throw std::runtime_error(fmt::format("{} cannot be read, or is over {} MiB", path.string(),
                                         HomeFolder::max_file_bytes >> 20));
  return std::move(*content);
}

// The last pattern that fits decides, and one that starts with `!` makes an exception.
bool is_listed(const std::vector<std::string>& patterns, std::string_view path,
               Separator separator) {
  bool is_in = false;
  for (const std::string_view pattern : patterns) {
    const bool is_exception = pattern.starts_with('!');
    const auto glob = Glob::compile(pattern.substr(is_exception ? 1 : 0), separator);
    if (glob && glob->matches(path)) is_in = !is_exception;
  }
  return is_in;
}

bool is_wanted(std::string_view name, const HomeFile& wanted) {
  return (wanted.only.empty() || is_listed(wanted.only, name, Separator::slash)) &&
         !is_listed(wanted.without, name, Separator::slash);
}

bool is_left_out(std::string_view name) {
  return list_has(".git, .venv, node_modules, .ssh, .gnupg, .aws, .config", name) ||
         is_file_of_secrets(name);
}

// Whether it names this key, one above it, or one below it.
bool is_taken(const std::vector<std::string>& only, const std::string& path) {
  return only.empty() || std::ranges::any_of(only, [&](const std::string& key) {
           return (path + ".").starts_with(key + ".") || key.starts_with(path + ".");
         });
}

void filter(json::value& value, const std::string& path, const HomeFile& wanted,
            const std::function<std::string(std::string)>& clean) {
  if (value.is_string()) value = clean(std::string(value.get_string()));
  if (value.is_array()) {
    for (auto& item : value.get_array()) filter(item, path, wanted, clean);
  }
  if (!value.is_object()) return;
  json::object kept;
  for (auto& member : value.get_object()) {
    std::string key(member.key());
    std::ranges::replace(key, '.', '_');
    const std::string below = path.empty() ? key : path + "." + key;
    if (!is_taken(wanted.only, below) || is_listed(wanted.without, below, Separator::dot) ||
        (is_name_of_secret(key) && !member.value().is_number() && !member.value().is_bool()))
      continue;
    filter(member.value(), below, wanted, clean);
    kept[clean(member.key())] = std::move(member.value());
  }
  value = std::move(kept);
}

}  // namespace

UserFiles::UserFiles(const Settings& settings, std::vector<fs::path> writable)
    : scrubber_(settings), writable_(std::move(writable)) {}

std::optional<fs::path> UserFiles::follow(const fs::path& path) const {
  const auto found = confine::resolve(path);
  if (!found) return std::nullopt;
  for (const auto& link : found->links) {
    if (confine::is_within_any(link.first, writable_))
      throw std::runtime_error(link.first.string() + " is a link that the sandbox can change");
  }
  return found->path;
}

std::optional<fs::path> UserFiles::source_of(const HomeFile& wanted) const {
  for (const auto& written : wanted.from) {
    std::string path = expand_home(written);
    if (written.starts_with('$')) {
      const auto [name, rest] = cut(std::string_view(written).substr(1), '/');
      const char* folder = secure_getenv(std::string(name).c_str());
      if (folder == nullptr || folder[0] != '/') continue;
      path = fs::path(folder) / rest;
    }
    if (auto found = follow(path)) return found;
  }
  return std::nullopt;
}

std::map<std::string, UserFiles::File> UserFiles::texts(const HomeFile& wanted) const {
  std::map<std::string, File> files;
  const auto source = source_of(wanted);
  if (!source) return files;
  std::size_t bytes = 0;
  std::set<fs::path> folders;
  for (std::deque<std::pair<fs::path, fs::path>> left{{*source, wanted.path}}; !left.empty();
       left.pop_front()) {
    const auto& [path, name] = left.front();
    if (fs::is_regular_file(path)) {
      File file{scrubber_.scrub(read_file(path)), access(path.c_str(), X_OK) == 0};
      bytes += file.content.size();
      files.emplace(name, std::move(file));
    } else if (fs::is_directory(path) && folders.insert(path).second) {
      for (const auto& entry : fs::directory_iterator(path)) {
        const std::string last = entry.path().filename();
        if (is_left_out(last) || (path == *source && !is_wanted(last, wanted))) continue;
        const auto real = follow(entry.path());
        if (real && !is_left_out(real->filename().native())) left.emplace_back(*real, name / last);
      }
    }
    if (files.size() + left.size() > max_files || bytes > max_folder_bytes)
      throw std::runtime_error(fmt::format("{} holds more than {} files or {} MiB",
                                           source->string(), max_files, max_folder_bytes >> 20));
  }
  return files;
}

json::object UserFiles::settings(const HomeFile& wanted, std::string_view sandbox_home) const {
  const auto source = source_of(wanted);
  if (!source) return {};
  const std::string text = read_file(*source);
  json::value all;
  try {
    all = parse_settings(text, wanted.format);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}: {}", source->string(), error.what()));
  }
  const fs::path folder = fs::path(wanted.path).parent_path();
  filter(all, "", wanted, [&](std::string value) {
    if (!folder.empty())
      boost::replace_all(value, (user_home() / folder / "").native(),
                         (fs::path(sandbox_home) / folder / "").native());
    return scrubber_.scrub(std::move(value));
  });
  return std::move(all.get_object());
}

}  // namespace postern
