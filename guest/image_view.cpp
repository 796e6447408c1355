#include "guest/image_view.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "certs/root_bundles.hpp"
#include "sandbox/native/installation.hpp"
#include "sandbox/plan/wasi.hpp"

namespace postern::guest {
namespace {

using namespace confine;
using Kind = GrantedPath::Kind;
using Access = GrantedPath::Access;

ViewRequest request_for(const Plan& plan, const fs::path& program,
                        std::vector<std::string>& warnings) {
  ViewRequest request{.is_sealed = true,
                      .working_folder = "/",
                      .user_home = "/home",
                      .program = program,
                      .read = plan.image.read,
                      .write = plan.image.write};
  // The image's /tmp goes with the container, and the sandbox has one of its own.
  std::erase_if(request.write,
                [](const fs::path& path) { return path == "/tmp" || path == "/dev/shm"; });
  const bool is_whole = std::erase(request.read, "/") > 0 || plan.image.is_whole;
  for (const fs::path& path : entries_of("/")) {
    if ((is_whole || path == "/bin" || path == "/sbin") && resolve(path))
      request.read.push_back(path);
  }
  if (!plan.view.programs) return request;
  auto& programs = request.allow_exec.emplace();
  for (const fs::path& name : plan.image.allow_exec) {
    const auto found = name.is_absolute() ? name : find_program(name);
    if (!found) warnings.push_back(name.native() + " is not on PATH");
    if (!found) continue;
    // A manifest's command needs its interpreter too.
    const bool is_command = !name.is_absolute() && *found == program;
    for (auto& one : is_command ? with_interpreters(program, {}) : std::vector{*found})
      programs.push_back(std::move(one));
  }
  return request;
}

// A mount needs a point, which cannot be made in the image. So a new folder stands for the image's,
// with each of its entries.
void open_up(View& view, const View& image, const fs::path& folder) {
  const auto own = view.places.find(folder);
  if (view.links.erase(folder) == 0 && (own == view.places.end() || own->second.kind != Kind::host))
    return;
  const auto real = resolve(folder);
  const GrantedPath around = real ? image.place_of(real->path).second : GrantedPath{Kind::empty};
  view.places[folder] = around.access == Access::write ? GrantedPath{.kind = Kind::scratch,
                                                                     .access = Access::write,
                                                                     .maps_code = around.maps_code}
                                                       : GrantedPath{Kind::empty, Access::list};
  if (around.kind != Kind::host) return;
  for (const auto& entry : entries_of(real->path)) {
    const fs::path inside = folder / entry.path().filename();
    if (std::error_code gone; entry.is_symlink(gone)) {
      view.links.emplace(inside, (real->path / fs::read_symlink(entry)).lexically_normal());
    } else {
      GrantedPath place = image.place_of(entry).second;
      place.source = entry;
      view.places.insert({inside, place});
    }
  }
}

View joined(const View& image, const View& host) {
  View view = image;
  const auto make_room_for = [&](const fs::path& path) {
    fs::path folder;
    for (const fs::path& part : path.parent_path()) open_up(view, image, folder /= part);
  };
  // Both have the folders and devices that every sandbox has.
  auto added = host.places;
  std::erase_if(added, [&](const auto& one) {
    return one.second.kind != Kind::host && one.second.kind != Kind::hidden &&
           image.places.contains(one.first);
  });
  for (const auto& [path, place] : added) make_room_for(path);
  for (const auto& [path, target] : host.links) make_room_for(path);
  if (!host.shows_host(host.working_folder, Access::read))
    make_room_for(host.working_folder / "any");
  for (const auto& one : added) {
    const auto is_covered = [&](const auto& other) { return is_within(other.first, one.first); };
    std::erase_if(view.places, is_covered);
    std::erase_if(view.links, is_covered);
  }
  view.places.merge(added);
  for (const auto& link : host.links) {
    if (!view.places.contains(link.first)) view.links.insert(link);
  }
  view.places["/proc"] = host.places.at("/proc");
  view.places.erase("/dev/console");
  if (view.programs) std::ranges::copy(*host.programs, std::back_inserter(*view.programs));
  view.working_folder = host.working_folder;
  return view;
}

}  // namespace

std::vector<std::string> add_image_to_view(Plan& plan) {
  const std::string& word = plan.words.front();
  // A relative path leads into the working folder, which is not in its place yet.
  const bool is_the_hosts =
      contains(word, "/") && (word.front() != '/' || plan.view.shows_host(word, Access::read));
  const auto program = plan.wasi_folders ? find_wasi_runtime()
                       : is_the_hosts    ? std::nullopt
                                         : find_program(word);
  plan.program = program.value_or(word);

  std::vector<std::string> warnings;
  const View image = plan_view(request_for(plan, program.value_or(""), warnings));
  plan.view = joined(image, plan.view);
  if (plan.wasi_folders) launch_by(*program, plan);
  const auto* roots = std::ranges::find_if(
      usual_root_bundles, [](const char* path) { return resolve(path).has_value(); });
  plan.system_roots = roots == usual_root_bundles.end() ? usual_root_bundles.front() : *roots;
  warnings.insert(warnings.end(), plan.view.warnings.begin(), plan.view.warnings.end());
  return warnings;
}

}  // namespace postern::guest
