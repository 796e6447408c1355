#include "sandbox/project/all_projects.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "base/text.hpp"

namespace postern {
namespace {

// A long name goes on in folders that start with a percent sign.
void add_projects_in(const std::filesystem::path& folder, const std::string& start,
                     std::vector<Project>& found) {
  std::error_code none;
  for (const auto& entry : std::filesystem::directory_iterator(folder, none)) {
    const std::string part = entry.path().filename();
    if (!start.empty() && !part.starts_with('%')) continue;
    std::string name = start.empty() ? "+" + part : start + part.substr(1);
    if (!entry.is_symlink(none)) add_projects_in(entry.path(), name, found);
    std::ranges::replace(name, '+', '/');
    const Project project{percent_decode(name).value_or("")};
    if (std::filesystem::exists(entry.path() / "postern.yaml", none) &&
        std::filesystem::is_directory(project.folder, none))
      found.push_back(project);
  }
}

}  // namespace

std::vector<Project> set_up_projects() {
  std::vector<Project> found;
  try {
    add_projects_in(user_config_dir() / "projects", "", found);
  } catch (const std::runtime_error&) {
    return {};
  }
  std::ranges::sort(found, {}, &Project::folder);
  return found;
}

}  // namespace postern
