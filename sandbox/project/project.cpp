#include "sandbox/project/project.hpp"

#include <cstdlib>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "sandbox/native/git_folder.hpp"
#include "sandbox/native/paths.hpp"
#include "sandbox/program.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

std::string git_identity() {
  std::string text = "[user]\n";
  for (const std::string key : {"name", "email"}) {
    std::string value;
    for (const char c : answer_of({"git", "config", "user." + key}))
      value.append(c == '"' || c == '\\' ? "\\" : "").push_back(c);
    if (!value.empty()) text += fmt::format("\t{} = \"{}\"\n", key, value);
  }
  return text;
}

// The whole path is spelt out, so that no folder can be named to get another's grants.
fs::path name_of(const fs::path& folder) {
  std::string name;
  for (const char c : folder.native())
    name += c == '/' ? "+" : c == '+' || c == '%' ? fmt::format("%{:02X}", c) : std::string(1, c);
  fs::path parts;
  constexpr std::size_t max_part = 200;
  for (std::size_t at = 1; at < name.size(); at += max_part)
    parts /= (at == 1 ? "" : "%") + name.substr(at, max_part);
  return parts.empty() ? "+" : parts;
}

fs::path config_file_of(const fs::path& folder) {
  return user_config_dir() / "projects" / name_of(folder) / "postern.yaml";
}

}  // namespace

fs::path user_home() {
  const char* home = secure_getenv("HOME");
  if (home == nullptr || home[0] != '/')
    throw std::runtime_error("HOME must name the user's home folder");
  const auto found = confine::resolve(home);
  return found ? found->path : home;
}

fs::path user_config_dir() {
  const char* chosen = secure_getenv("XDG_CONFIG_HOME");
  return (chosen != nullptr && chosen[0] == '/' ? chosen : user_home() / ".config") / "postern";
}

Project Project::around(const fs::path& working_folder) {
  for (Project project{working_folder}; project.folder != "/";
       project.folder = project.folder.parent_path()) {
    if (project.is_set_up()) return project;
  }
  return {working_folder};
}

bool Project::is_set_up() const { return access(config_file().c_str(), F_OK) == 0; }

fs::path Project::shared_folder() const {
  const auto repository = confine::Repository::around(folder);
  if (!repository || access(config_file_of(folder).c_str(), F_OK) == 0) return folder;
  // A sandbox could make its own folder a worktree of one below it, to get that one's grants.
  if (confine::is_within(repository->main_work_tree(), repository->work_tree)) return folder;
  return repository->main_work_tree().native() +
         folder.native().substr(repository->work_tree.native().size());
}

fs::path Project::config_file() const { return config_file_of(shared_folder()); }

fs::path Project::policy_file() const { return config_file().replace_filename("policy.yaml"); }

fs::path Project::open_home(const fs::path& state_dir) const {
  // 0.1.0 gave each worktree a home of its own.
  fs::path home = state_dir / "homes" / name_of(folder) / "home";
  if (!fs::exists(home)) home = state_dir / "homes" / name_of(shared_folder()) / "home";
  if (!fs::exists(home)) {
    make_private_folder(home);
    write_new_file(home, ".gitconfig", git_identity());
  }
  return fs::canonical(home);
}

void make_private_folder(const fs::path& folder) {
  if (folder.empty() || fs::exists(folder)) return;
  make_private_folder(folder.parent_path());
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) confine::must(-1, "make", folder);
}

bool write_new_file(const fs::path& folder, const fs::path& name, std::string_view text) {
  const fs::path path = fs::canonical(folder) / name;
  mkdir(path.parent_path().c_str(), 0700);
  const int file = confine::open_without_links(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
  if (file < 0 && (errno == EEXIST || errno == ELOOP)) return false;
  confine::must_write(confine::must_open(file, "make", path), text, path);
  return true;
}

std::string answer_of(std::vector<std::string> words) {
  const auto result = run_program(std::move(words));
  return result && result->succeeded ? std::string(trim(cut(result->output, '\n').first)) : "";
}

}  // namespace postern
