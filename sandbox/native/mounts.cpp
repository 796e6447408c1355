#include "sandbox/native/mounts.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

namespace postern::confine {
namespace {

using Kind = GrantedPath::Kind;

Descriptor locate(const fs::path& path) {
  return must_open(open_without_links(path, O_PATH | O_NOFOLLOW), "open", path);
}

Descriptor copy_of(const fs::path& path) {
  return must_open(open_tree(locate(path).get(), "",
                             OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE),
                   "take", path);
}

Descriptor fresh(const char* type, const char* key = nullptr, const char* value = nullptr) {
  const Descriptor context = must_open(fsopen(type, FSOPEN_CLOEXEC), "make a", type);
  if (key != nullptr)
    must(fsconfig(context.get(), FSCONFIG_SET_STRING, key, value, 0), "set up a", type);
  must(fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), "make a", type);
  return must_open(fsmount(context.get(), FSMOUNT_CLOEXEC, 0), "mount a fresh", type);
}

Descriptor tree_for(const fs::path& path, const GrantedPath& place) {
  switch (place.kind) {
    case Kind::empty: return fresh("tmpfs", "mode", "755");
    case Kind::scratch: return fresh("tmpfs", "mode", "1777");
    case Kind::processes: return fresh("proc");
    case Kind::terminals: return fresh("devpts", "ptmxmode", "666");
    // On a mount without devices, nobody can open it.
    case Kind::hidden:
      return fs::is_directory(staged(path)) ? fresh("tmpfs", "mode", "0") : copy_of("/dev/null");
    default: return copy_of(place.source_for(path));
  }
}

// Read-only mounts also stop what Landlock does not: chmod, utimes, and before ABI 3, truncate.
std::uint64_t limits_of(const GrantedPath& place) {
  const bool has_devices = place.kind == Kind::device || place.kind == Kind::terminals;
  const bool is_writable =
      place.kind == Kind::empty ||
      (place.access == GrantedPath::Access::write && place.kind != Kind::device);
  return MOUNT_ATTR_NOSUID | (has_devices ? 0 : MOUNT_ATTR_NODEV) |
         (is_writable ? 0 : MOUNT_ATTR_RDONLY) | (place.maps_code ? 0 : MOUNT_ATTR_NOEXEC);
}

void restrict_mount(const Descriptor& tree, std::uint64_t limits, unsigned flags) {
  mount_attr change{.attr_set = limits};
  must(mount_setattr(tree.get(), "", AT_EMPTY_PATH | flags, &change, sizeof change),
       "restrict a mount");
}

void attach(const Descriptor& tree, const fs::path& path) {
  const fs::path point = staged(path);
  if (!fs::exists(fs::symlink_status(point))) {
    struct stat top{};
    must(fstat(tree.get(), &top), "examine", path);
    if (!make_folders_without_links(S_ISDIR(top.st_mode) ? point : point.parent_path()))
      must(-1, "make room for", path);
    if (!S_ISDIR(top.st_mode)) must(mknod(point.c_str(), S_IFREG | 0644, 0), "make room for", path);
  }
  must(move_mount(tree.get(), "", locate(point).get(), "",
                  MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
       "mount", path);
}

}  // namespace

// The new root is put together over the one folder that is never taken from the host.
fs::path staged(const fs::path& path) { return "/proc" + path.native(); }

void put_in_place_of(const fs::path& system_file, const fs::path& own_file) {
  // Nothing can be mounted over a file that was removed from under its own mount, and what is
  // hidden stays so.
  struct stat shown{};
  if (lstat(staged(system_file).c_str(), &shown) != 0 || shown.st_nlink == 0 ||
      !(S_ISREG(shown.st_mode) || S_ISLNK(shown.st_mode)))
    return;
  const Descriptor file = copy_of(own_file);
  restrict_mount(file, MOUNT_ATTR_RDONLY, 0);
  attach(file, system_file);
}

void build_root(const View& view) {
  must(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make the mounts private");
  for (const auto& [path, place] : view.places) {
    if (place.kind == Kind::hidden && !fs::exists(staged(path))) continue;
    if (place.is_optional && !Descriptor(open_without_links(place.source_for(path), O_PATH)))
      continue;
    const Descriptor tree = tree_for(path, place);
    restrict_mount(tree, limits_of(place), AT_RECURSIVE);
    attach(tree, path);
  }
  for (const auto& [path, target] : view.links) {
    fs::create_directories(staged(path.parent_path()));
    fs::create_symlink(target, staged(path));
  }
  // A working folder that is not granted is there all the same, and empty.
  fs::create_directories(staged(view.working_folder));
}

void enter_root(const View& view) {
  for (const auto& [path, place] : view.places) {
    if (place.kind == Kind::empty) restrict_mount(locate(staged(path)), MOUNT_ATTR_RDONLY, 0);
  }
  must(chdir(staged("/").c_str()), "enter the new root");
  must(syscall(SYS_pivot_root, ".", "."), "change the root");
  must(umount2(".", MNT_DETACH), "let go of the host's root");
  must(chdir(view.working_folder.c_str()), "enter", view.working_folder);
}

}  // namespace postern::confine
