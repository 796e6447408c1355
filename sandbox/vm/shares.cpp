#include "sandbox/vm/shares.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "sandbox/guest/guest_plan.hpp"
#include "sandbox/native/covers.hpp"

namespace postern::confine {
namespace {

using Kind = GrantedPath::Kind;
using Access = GrantedPath::Access;

// Programs and their libraries seldom change, and the guest would ask for each part at each start.
bool may_be_cached(const fs::path& path, const GrantedPath& place, const View& view) {
  const auto holds_writable = [&](const auto& other) {
    return is_within(other.first, path) && other.second.access == Access::write;
  };
  return place.kind == Kind::host && place.access == Access::read &&
         (place.is_optional ||
          is_within_any(path, {"/usr", "/bin", "/sbin", "/lib", "/lib64", "/opt", "/nix/store"})) &&
         !is_within(view.working_folder, path) && std::ranges::none_of(view.places, holds_writable);
}

}  // namespace

View monitor_view(View view, const fs::path& qemu) {
  view.programs.reset();
  view.places.erase("/dev/console");
  std::erase_if(view.places,
                [](const auto& one) { return is_within_any(one.first, {"/sys", "/dev/tty"}); });
  for (auto& [path, place] : view.places) {
    place.maps_code = true;
    std::error_code absent;
    if ((place.kind == Kind::device && !is_standard_device(path)) ||
        (place.kind == Kind::host && fs::is_socket(place.source_for(path), absent)))
      throw std::runtime_error(
          fmt::format("{} is a device or a socket, which a virtual machine cannot share: take it "
                      "out of the grants, "
                      "or use another backend",
                      path.string()));
  }
  view.places["/proc"].access = Access::read;
  view.places["/sys"] = view.places[cached_share] = {Kind::empty, Access::list};
  const fs::path prefix = qemu.parent_path().parent_path();
  for (const fs::path& path : {qemu, prefix / "lib", prefix / "share/qemu"}) {
    const auto found = resolve(path);
    if (found && !view.shows_host(found->path, Access::read))
      view.places[found->path] = {Kind::host, Access::read};
  }
  return view;
}

View guest_view(const Plan& plan) {
  View view = plan.view;
  view.places.erase("/dev/console");
  view.places.erase(covers_folder);
  // A Landlock rule on a shared file lasts only while the guest holds on to that, as a mount does.
  for (const fs::path& program : view.programs.value_or(std::vector<fs::path>()))
    view.places.insert({program, view.place_of(program).second});
  for (auto& [path, place] : view.places) {
    place.source.clear();
    if (may_be_cached(path, place, plan.view))
      place.source = std::string(cached_share) + path.native();
    // QEMU's sandbox has these, with their files.
    if (path == own_folder || path == plan.nss_database) place.kind = Kind::host;
  }
  std::erase_if(view.places, [](const auto& one) {
    return one.first != "/sys" && is_within(one.first, "/sys");
  });
  return view;
}

}  // namespace postern::confine
