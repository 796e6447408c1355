// The syntax of git's configuration files.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace postern::confine {

// From each key, spelt as `git config --list` prints it, to its values. As a set of changes, a key
// without values is to be removed.
using GitConfig = std::map<std::string, std::vector<std::string>, std::less<>>;

struct GitKey {
  explicit GitKey(std::string_view key);

  std::string_view section;
  std::optional<std::string_view> subsection;
  std::string_view name;
};

// Nothing if it is malformed. Includes are not followed.
std::optional<GitConfig> parse_git_config(std::string_view text);
// One key, under a section header of its own.
std::string format_git_setting(std::string_view key, std::string_view value);

std::vector<std::string> values_of(const GitConfig& config, std::string_view key);
GitConfig changes_between(const GitConfig& before, const GitConfig& after);
// Keeps the comments and the order of all else.
std::string with_changes(std::string_view text, const GitConfig& changes);

}  // namespace postern::confine
