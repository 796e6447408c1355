// Mounts that are put over single files and folders of a sandbox, from outside and at any time.
#pragma once

#include "sandbox/native/paths.hpp"

namespace postern::confine {

// Inside every sandbox: what the covers are made from.
constexpr std::string_view covers_folder = "/run/postern/covers";

// A path that the sandbox does not have is passed over. Failures throw std::system_error.
class Covers {
 public:
  // Moves this process, which must have one thread, into the sandbox's mount namespace. Its own
  // paths still lead to the host's files.
  explicit Covers(const Descriptor& mount_namespace);

  bool has(const fs::path& path) const { return static_cast<bool>(locate(path)); }
  // Whether a mount is there. The host takes one away when it replaces or removes the file.
  bool is_covered(const fs::path& path) const;
  bool is_emptied(const fs::path& path) const;

  // With an empty file or folder, which is read-only.
  void empty(const fs::path& path);
  void link(const fs::path& path, const fs::path& target);
  void make_read_only(const fs::path& path);
  // With what the sandbox has at `source`, which may be `path` itself.
  void bind(const fs::path& path, const fs::path& source);
  void remove(const fs::path& path);
  // Keeps a folder from being renamed or removed. Files still move in and out of it.
  void pin(const fs::path& folder);

 private:
  Descriptor locate(const fs::path& path) const;
  Descriptor copy_of(const fs::path& path) const;
  void attach(const Descriptor& tree, const fs::path& path) const;

  Descriptor root_;
  Descriptor store_;  // A writable mount of `covers_folder`.
  unsigned links_ = 0;
  unsigned pins_ = 0;
};

}  // namespace postern::confine
