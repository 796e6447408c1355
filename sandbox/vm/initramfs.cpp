#include "sandbox/vm/initramfs.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "config/input.hpp"
#include "sandbox/guest/guest_plan.hpp"

namespace postern::confine {
namespace {

// In cpio's "newc" format.
class Archive {
 public:
  void add(std::string_view name, unsigned mode, std::string_view content = {}, unsigned major = 0,
           unsigned minor = 0) {
    bytes += "070701";
    // The inode, mode, owner, group, links, time and size; two devices; the name's size; a
    // checksum.
    for (const std::size_t field : std::array<std::size_t, 13>{
             ++inodes_, mode, 0, 0, 1, 0, content.size(), 0, 0, major, minor, name.size() + 1, 0})
      bytes += fmt::format("{:08x}", field);
    append_aligned(std::string(name) + '\0');
    append_aligned(content);
  }

  std::string bytes;

 private:
  void append_aligned(std::string_view part) {
    bytes += part;
    bytes.append(-bytes.size() % 4, '\0');
  }

  std::size_t inodes_ = 0;
};

std::string build_initramfs(const Kernel& kernel) {
  Archive archive;
  for (const char* folder : {"dev", "modules", "host"}) archive.add(folder, S_IFDIR | 0755);
  archive.add("dev/console", S_IFCHR | 0600, {}, 5, 1);
  archive.add("init", S_IFREG | 0755, guest_program());
  for (std::size_t index = 0; const std::string& module : read_modules(kernel))
    archive.add(fmt::format("modules/{}", index++), S_IFREG | 0644, module);
  archive.add("TRAILER!!!", 0);
  return std::move(archive.bytes);
}

}  // namespace

fs::path initramfs_for(const Kernel& kernel, const fs::path& cache) {
  const std::hash<std::string_view> hash;
  const std::string stem = fmt::format("v1-{:016x}-", hash(kernel.image.native()));
  const std::string stamp = fmt::format("{} {} {}", Input::of(kernel.image).stamp,
                                        kernel.modules.native(), hash(guest_program()));
  fs::path file = cache / fmt::format("{}{:016x}.cpio", stem, hash(stamp));
  if (fs::exists(file)) return file;
  const std::string content = build_initramfs(kernel);
  fs::create_directories(cache);
  for (const fs::path& older : matching(cache, stem + "*.cpio")) {
    if (older != file) unlink(older.c_str());
  }
  write_atomically(file, content, fs::perms{0644});
  return file;
}

}  // namespace postern::confine
