#include "sandbox/container/volumes.hpp"

#include <fcntl.h>
#include <sys/stat.h>

namespace postern::confine {

std::vector<Volume> plan_volumes(GuestPlan& guest, const fs::path& folder) {
  using Kind = GrantedPath::Kind;
  auto& places = guest.plan.view.places;
  places.erase("/dev/console");
  std::vector<Volume> volumes;
  std::optional<std::size_t> around;  // The last one that is at its own path.
  for (auto& [path, place] : places) {
    if (place.kind == Kind::device && !is_standard_device(path))
      volumes.push_back({.source = path, .is_device = true});
    if (place.kind != Kind::host) continue;
    const bool is_writable = place.access == GrantedPath::Access::write;
    if (place.source.empty() && around && is_within(path, volumes[*around].source)) {
      Volume& outer = volumes[*around];
      outer.is_writable |= is_writable;
      place.source = outer.target / path.lexically_relative(outer.source);
      continue;
    }
    const fs::path source = place.source_for(path);
    const fs::path target = folder / std::to_string(volumes.size());
    const Descriptor file(open_without_links(source, O_PATH));
    place.source = file ? target : folder / "gone";
    if (!file && place.is_optional) continue;
    if (source == path) around = volumes.size();
    struct stat status{};
    must(file ? fstat(file.get(), &status) : -1, "open", source);
    volumes.push_back({source, target, is_writable});
    guest.mounted.push_back({target, status.st_dev, status.st_ino});
  }
  return volumes;
}

}  // namespace postern::confine
