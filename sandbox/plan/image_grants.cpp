#include "sandbox/plan/image_grants.hpp"

#include <utility>

#include "base/text.hpp"

namespace postern {
namespace {

bool is_in_image(const std::filesystem::path& written, const confine::ViewRequest& request) {
  if (!written.is_absolute()) return true;
  const std::filesystem::path path = (written / "").lexically_normal().parent_path();
  if (!confine::resolve(path)) return true;
  if (confine::is_within_any(path, {request.user_home, request.working_folder})) return false;
  return list_has("/, /tmp, /dev/shm, /var, /var/tmp, /home, /root, /srv", path.native()) ||
         confine::is_within_any(
             path, {"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys",
                    "/nix", "/app", "/var/lib", "/var/log", "/var/cache"});
}

}  // namespace

std::vector<std::filesystem::path> take_image_paths(std::vector<std::filesystem::path>& paths,
                                                    const confine::ViewRequest& request) {
  std::vector<std::filesystem::path> taken;
  for (auto& path : std::exchange(paths, {}))
    (is_in_image(path, request) ? taken : paths).push_back(std::move(path));
  return taken;
}

}  // namespace postern
