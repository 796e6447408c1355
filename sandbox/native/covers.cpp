#include "sandbox/native/covers.hpp"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

namespace postern::confine {
namespace {

fs::path stored(const std::string& name) { return fs::path(covers_folder) / name; }

struct statx status_of(const Descriptor& file) {
  struct statx status{};
  must(statx(file.get(), "", AT_EMPTY_PATH, STATX_TYPE, &status), "examine a covered file");
  return status;
}

void change_mount(const Descriptor& tree, mount_attr change) {
  must(mount_setattr(tree.get(), "", AT_EMPTY_PATH, &change, sizeof change), "change a mount");
}

}  // namespace

Covers::Covers(const Descriptor& mount_namespace) {
  const Descriptor host = must_open(open("/", O_PATH | O_CLOEXEC), "open /");
  // This also opens the folders that the sandbox has made unreadable to their owner.
  if (geteuid() != 0) {
    const Descriptor users =
        must_open(ioctl(mount_namespace.get(), NS_GET_USERNS), "find the sandbox's users");
    must(setns(users.get(), CLONE_NEWUSER), "join the sandbox's user namespace");
  }
  must(setns(mount_namespace.get(), CLONE_NEWNS), "join the sandbox's mount namespace");
  root_ = must_open(open("/", O_PATH | O_CLOEXEC), "open the sandbox's root");
  must(fchdir(host.get()), "return to the host's root");
  must(chroot("."), "return to the host's root");
  store_ = copy_of(covers_folder);
  change_mount(store_, {.attr_clr = MOUNT_ATTR_RDONLY});
  must(mknodat(store_.get(), "file", S_IFREG | 0644, 0), "make a cover");
  must(mkdirat(store_.get(), "folder", 0755), "make a cover");
  must(mkdirat(store_.get(), "pins", 0), "make a cover");
}

Descriptor Covers::locate(const fs::path& path) const {
  open_how how{.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  const long file =
      syscall(SYS_openat2, root_.get(), path.relative_path().c_str(), &how, sizeof how);
  if (file < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) return Descriptor();
  return must_open(file, "open the sandbox's", path);
}

Descriptor Covers::copy_of(const fs::path& path) const {
  const Descriptor source = locate(path);
  if (!source) return Descriptor();
  const unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH;
  // The pins are below `covers_folder`, which is only copied before there are any.
  return must_open(open_tree(source.get(), "", flags | AT_RECURSIVE), "take", path);
}

void Covers::attach(const Descriptor& tree, const fs::path& path) const {
  const Descriptor point = locate(path);
  if (!tree || !point) return;
  const int result = move_mount(tree.get(), "", point.get(), "",
                                MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
  if (result != 0 && errno != ENOENT) must(result, "cover", path);
}

bool Covers::is_covered(const fs::path& path) const {
  const Descriptor file = locate(path);
  return file && (status_of(file).stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

bool Covers::is_emptied(const fs::path& path) const {
  const Descriptor file = locate(path);
  if (!file) return false;
  const auto own = status_of(store_);
  const auto found = status_of(file);
  return found.stx_dev_major == own.stx_dev_major && found.stx_dev_minor == own.stx_dev_minor;
}

void Covers::empty(const fs::path& path) {
  if (const Descriptor file = locate(path))
    attach(copy_of(stored(S_ISDIR(status_of(file).stx_mode) ? "folder" : "file")), path);
}

void Covers::link(const fs::path& path, const fs::path& target) {
  const std::string name = "link-" + std::to_string(++links_);
  must(symlinkat(target.c_str(), store_.get(), name.c_str()), "make a cover for", path);
  attach(copy_of(stored(name)), path);
}

void Covers::make_read_only(const fs::path& path) {
  const Descriptor tree = copy_of(path);
  if (tree) change_mount(tree, {.attr_set = MOUNT_ATTR_RDONLY});
  attach(tree, path);
}

void Covers::bind(const fs::path& path, const fs::path& source) { attach(copy_of(source), path); }

void Covers::remove(const fs::path& path) {
  if (!is_covered(path)) return;
  must(fchdir(locate(path.parent_path()).get()), "uncover", path);
  const int result = umount2(path.filename().c_str(), MNT_DETACH | UMOUNT_NOFOLLOW);
  must(result | chdir("/"), "uncover", path);
}

// The kernel refuses to move a folder that is a mount point anywhere in the namespace. So the mount
// goes on a second view of the folder, out of the sandbox's reach.
void Covers::pin(const fs::path& folder) {
  const Descriptor view = copy_of(folder);
  if (!view || !S_ISDIR(status_of(view).stx_mode)) return;
  const std::string name = "pins/" + std::to_string(++pins_);
  must(mkdirat(store_.get(), name.c_str(), 0), "pin", folder);
  attach(view, stored(name));
  attach(copy_of(stored("folder")), stored(name));
}

}  // namespace postern::confine
