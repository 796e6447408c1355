#include "guest/image.hpp"

#include <algorithm>

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "sandbox/native/installation.hpp"

namespace postern::guest {
namespace {

using namespace confine;

// The host's files are below /dev, where a link of the image's could lead.
std::optional<struct stat> status_in_image(const fs::path& path) {
  struct stat status{};
  if (is_within_any(path, {"/dev", "/proc", "/sys"}) || lstat(path.c_str(), &status) != 0)
    return std::nullopt;
  return status;
}

void hand_over(const fs::path& path, uid_t owner) {
  const auto status = status_in_image(path);
  if (!status) return;
  if (status->st_uid != owner) std::ignore = lchown(path.c_str(), owner, -1);
  if (!S_ISDIR(status->st_mode)) return;
  for (const auto& entry : entries_of(path)) hand_over(entry, owner);
}

// Installers put programs in /root, or in another home that only its owner may enter.
void open_way_to(const fs::path& path) {
  const auto found = resolve(path);
  if (!found) return;
  std::vector ends{found->path};
  for (const auto& [link, target] : found->links) ends.push_back(link);
  for (const fs::path& end : ends) {
    for (fs::path folder = end; folder != "/"; folder = folder.parent_path()) {
      const auto status = status_in_image(folder);
      if (status && S_ISDIR(status->st_mode) && (status->st_mode & S_IXOTH) == 0)
        chmod(folder.c_str(), status->st_mode | 0055);
    }
  }
}

}  // namespace

void adopt_environment(Plan& plan) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto [name, value] = cut(*entry, '=');
    // An engine passes on the host's proxy, with its password.
    if (!lowercase(name).ends_with("_proxy") &&
        std::ranges::count(plan.environment, name, &Variable::name) == 0)
      plan.environment.push_back({std::string(name), std::string(value)});
  }
  if (std::ranges::count(plan.environment, "PATH", &Variable::name) == 0)
    plan.environment.push_back(
        {"PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"});
  clearenv();
  for (const auto& [name, value] : plan.environment) setenv(name.c_str(), value.c_str(), 1);
}

void prepare_image(const Plan& plan, uid_t owner) {
  // The sandbox's own are mounted over these.
  for (const auto& [path, text] : plan.system_files) {
    if (make_folders_without_links(path.parent_path())) mknod(path.c_str(), S_IFREG | 0644, 0);
  }
  for (const auto folder : split(getenv("PATH"), ':')) {
    if (folder.starts_with('/')) open_way_to(folder);
  }
  if (const auto program = find_program(plan.words.front())) open_way_to(*program);
  for (const fs::path& path : plan.image.write) {
    const auto found = resolve(path);
    if (found && found->path != "/" && found->path != "/tmp") hand_over(found->path, owner);
  }
}

}  // namespace postern::guest
