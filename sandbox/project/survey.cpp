#include "sandbox/project/survey.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "sandbox/native/installation.hpp"
#include "sandbox/native/paths.hpp"
#include "sandbox/program.hpp"
#include "sandbox/project/project.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;
using confine::is_within;

constexpr std::size_t max_entries = 500'000;
constexpr std::size_t max_links_named = 10;
// Every sandbox has these, or its own of them.
constexpr std::array given_folders{"/usr", "/bin", "/sbin",      "/lib", "/lib64", "/etc",
                                   "/opt", "/sys", "/nix/store", "/dev", "/proc"};

struct Found {
  std::set<fs::path> links;
  std::set<fs::path> env_files;
  bool is_complete = true;
};

bool is_env_file(const fs::path& path) {
  const std::string name = lowercase(path.filename().native());
  return (name == ".env" || name.starts_with(".env.")) &&
         !list_has("example, sample, template, dist", name.substr(name.rfind('.') + 1)) &&
         !contains(path.native(), "/node_modules/") && !contains(path.native(), "/site-packages/");
}

// Breadth first, so that the limit cuts off the deepest folders.
Found walk(const fs::path& top) {
  Found found;
  std::size_t count = 0;
  for (std::deque<fs::path> folders{top}; !folders.empty(); folders.pop_front()) {
    std::error_code error;
    for (fs::directory_iterator at(folders.front(), error), end; at != end; at.increment(error)) {
      if (++count > max_entries) {
        found.is_complete = false;
        return found;
      }
      if (is_env_file(at->path()) && at->is_regular_file(error)) {
        found.env_files.insert(at->path());
      } else if (at->is_symlink(error)) {
        found.links.insert(at->path());
      } else if (at->is_directory(error) && at->path().filename() != ".git") {
        folders.push_back(at->path());
      }
    }
  }
  return found;
}

std::set<fs::path> tracked_in(const fs::path& folder) {
  // The repository's own configuration could name a program to run as the file monitor.
  const auto listing = run_program({"git", "-c", "core.fsmonitor=false", "-C", folder, "ls-files",
                                    "-z", "--recurse-submodules"});
  std::set<fs::path> files;
  if (!listing) return files;
  for (const auto name : split(listing->output, '\0')) files.insert(folder / name);
  return files;
}

// The home, and the hidden folders in it, hold keys. So may whatever lies around the project.
bool may_hold_secrets(const fs::path& target, const fs::path& project) {
  const fs::path home = user_home();
  return is_within(home, target) || is_within(project, target) ||
         (is_within(target, home) && target.lexically_relative(home).native().starts_with('.')) ||
         !(fs::is_directory(target) || fs::is_regular_file(target));
}

bool is_installed_program(const fs::path& target) {
  return target.parent_path().filename() == "bin" && confine::is_program(target);
}

void grant_links(const std::set<fs::path>& links, const std::set<fs::path>& tracked,
                 const fs::path& project, bool is_untouched, Draft& draft) {
  std::set<fs::path> granted;
  std::map<fs::path, fs::path> withheld;
  for (const fs::path& link : links) {
    const auto found = confine::resolve(link);
    const auto holds_it = [&](const fs::path& folder) { return is_within(found->path, folder); };
    if (!found || holds_it(project) || std::ranges::any_of(given_folders, holds_it)) continue;
    const bool is_program = is_installed_program(found->path);
    // A tracked link is the choice of whoever wrote the repository.
    if (!is_untouched || tracked.contains(link) ||
        (!is_program && may_hold_secrets(found->path, project))) {
      withheld.emplace(found->path, link);
      continue;
    }
    // The links on the way must be there too.
    for (const auto& [step, text] : found->links) {
      const auto end = confine::resolve(step);
      if (end && !is_within(step, project) &&
          (end->path == found->path ||
           (is_program && end->path / "bin" == found->path.parent_path())))
        granted.insert(end->path == found->path ? step : step / "bin" / found->path.filename());
    }
    granted.insert(found->path);
    if (is_program) {
      for (auto& path : confine::installation_of(found->path, user_home(), {project}))
        granted.insert(std::move(path));
    }
  }
  std::vector<std::string> paths;
  for (const fs::path& path : granted) {
    if (paths.empty() || !is_within(path, paths.back())) paths.push_back(path);
  }
  draft.add_to_sandbox("read", paths, "reading what links in the project point to");
  for (std::size_t count = 0; const auto& [target, link] : withheld) {
    if (++count > max_links_named) break;
    draft.next_steps.push_back(fmt::format(
        "The link {} points to {}. It can be followed only if that is under sandbox.read.",
        link.lexically_relative(project).string(), target.string()));
  }
}

}  // namespace

void survey_desktop(const fs::path& project, Draft& draft) {
  const char* path = secure_getenv("PATH");
  for (const auto folder : split(path != nullptr ? path : "", ':')) {
    const auto found = confine::resolve(fs::path(folder) / "notify-send");
    if (!folder.starts_with('/') || !found || is_within(found->path, project) ||
        access(found->path.c_str(), X_OK) != 0)
      continue;
    draft.config.emplace_back("approvals:\n  notify: [notify-send]\n");
    return;
  }
}

void survey_project(const fs::path& folder, bool is_untouched, Draft& draft) {
  // `run` refuses such a folder, and it may be very large.
  if (is_within(user_home(), folder)) return;
  const Found found = walk(folder);
  if (!found.is_complete)
    draft.problems.push_back(
        fmt::format("only the first {} files were searched for links and .env files", max_entries));
  if (found.links.empty() && found.env_files.empty()) return;
  const auto tracked = tracked_in(folder);
  grant_links(found.links, tracked, folder, is_untouched, draft);
  std::vector<std::string> hidden;
  for (const fs::path& file : found.env_files) {
    if (!tracked.contains(file))
      hidden.push_back(glob_quoted(file.lexically_relative(folder).native()));
  }
  draft.add_to_sandbox("hide", hidden, "but not these files, which are hidden");
}

}  // namespace postern
