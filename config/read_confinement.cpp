#include "config/read_confinement.hpp"

#include <cstdlib>

#include <fmt/core.h>

#include "base/text.hpp"

namespace postern {
namespace {

constexpr std::string_view not_enforced =
    "'postern serve' does not enforce this: it judges only network traffic";
constexpr std::size_t max_paths = 256;
constexpr std::size_t max_path_bytes = 4096;

template <class T>
void set_once(const Field& field, std::optional<T> value, std::optional<T>& setting) {
  if (!value) return;
  if (setting && setting != value) field.error("an earlier policy file gives this another value");
  setting = std::move(value);
}

void read_paths(const Field& field, std::vector<std::string>& paths) {
  for (const auto& item : field.items()) {
    const auto text = item.required_text();
    if (!text) continue;
    const auto path = expand_home(*text);
    const auto parts = split(path, '/');
    if (!path.starts_with('/')) {
      item.error("the path must start with '/' or '~/'");
    } else if (std::find(parts.begin(), parts.end(), "..") != parts.end()) {
      item.error("the path cannot hold '..'");
    } else if (path.size() > max_path_bytes) {
      item.error(fmt::format("the path is over {} bytes long", max_path_bytes));
    } else if (field.key() == "read_write" &&
               std::filesystem::path(path).lexically_normal().relative_path().empty()) {
      item.error("'/' cannot be writable");
    }
    paths.push_back(path);
  }
}

std::optional<std::string> read_account(const Field& field) {
  auto name = field.text();
  if (!name) return std::nullopt;
  const auto id = parse_unsigned(*name);
  if (*name == "root" || id == 0) {
    field.warn("a sandbox never runs as root; the proxy itself does not use this key");
  } else if (*name != "sandbox" && id.value_or(UINT32_MAX) >= UINT32_MAX) {
    field.error("expected 'sandbox', or a number from 1 to 4294967294");
  }
  return name;
}

}  // namespace

std::string expand_home(std::string path) {
  const char* home = secure_getenv("HOME");
  if (home == nullptr || (path != "~" && !path.starts_with("~/"))) return path;
  return path.size() == 1 ? home : (std::filesystem::path(home) / path.substr(2)).string();
}

void read_confinement(const Field& root, Confinement& confinement) {
  const Field files = root["filesystem_policy"];
  files.expect_keys({"include_workdir", "read_only", "read_write"});
  set_once(files["include_workdir"], files["include_workdir"].boolean(),
           confinement.include_workdir);
  read_paths(files["read_only"], confinement.read_only);
  read_paths(files["read_write"], confinement.read_write);
  if (files && confinement.read_only.size() + confinement.read_write.size() > max_paths) {
    files.error(fmt::format("it lists over {} paths", max_paths));
  }

  root["landlock"].expect_keys({"compatibility"});
  const Field compatibility = root["landlock"]["compatibility"];
  set_once(compatibility,
           compatibility.keyword<bool>(
               {{"best_effort", true}, {"hard_requirement", false}, {"strict", false}}),
           confinement.landlock_best_effort);

  const Field process = root["process"];
  process.expect_keys({"run_as_user", "run_as_group", "allow_exec"});
  set_once(process["run_as_user"], read_account(process["run_as_user"]), confinement.run_as_user);
  set_once(process["run_as_group"], read_account(process["run_as_group"]),
           confinement.run_as_group);
  read_paths(process["allow_exec"], confinement.allow_exec);

  const Field containment = root["containment"];
  const auto least = containment.keyword<Containment>(
      {{"scoped", Containment::scoped}, {"sealed", Containment::sealed}});
  confinement.containment = std::max(confinement.containment, least);

  for (const Field& field : {files, root["landlock"], process, containment}) {
    if (field) field.warn(std::string(not_enforced));
  }
}

std::vector<std::string> lines_to_show(const Diagnostics& diagnostics, const Flags& flags) {
  std::vector<std::string> lines;
  for (const auto& diagnostic : diagnostics.sorted()) {
    if (!confines_a_command(flags) || !diagnostic.message.ends_with(not_enforced))
      lines.push_back(diagnostic.text());
  }
  return lines;
}

}  // namespace postern
