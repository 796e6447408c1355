#include "proxy/identity/files.hpp"

#include <array>
#include <memory>

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/openat2.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/descriptor.hpp"
#include "proxy/identity/procfs.hpp"

namespace postern {
namespace {

constexpr std::size_t read_size = std::size_t{256} << 10;

std::string own_link_to(const Descriptor& file) {
  return fmt::format("/proc/thread-self/fd/{}", file.get());
}

// O_PATH, because a workload can put a FIFO or a device at any of its paths.
Descriptor locate(const std::string& path) {
  return Descriptor(open(path.c_str(), O_PATH | O_CLOEXEC));
}

Descriptor locate_in(const Descriptor& root, const std::string& path) {
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  return Descriptor(
      static_cast<int>(syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how)));
}

// The caller may have ended, and then an ancestor in its mount namespace stands in.
Descriptor root_of(const ProcessInfo& process) {
  for (const Executable& executable : process.executables) {
    Descriptor root = locate(fmt::format("/proc/{}/root", executable.pid));
    if (root && view_of(executable.pid).mount_namespace == process.view.mount_namespace)
      return root;
  }
  return Descriptor();
}

Descriptor open_unchanged(const Executable& executable, const ProcessInfo& process) {
  const auto is_it = [&](const Descriptor& file) {
    return file && FileStamp::of(file.get(), "") == executable.stamp;
  };
  Descriptor file = locate(fmt::format("/proc/{}/exe", executable.pid));
  if (!is_it(file)) file = locate_in(root_of(process), executable.path);
  return Descriptor(is_it(file) ? open(own_link_to(file).c_str(), O_RDONLY | O_CLOEXEC) : -1);
}

}  // namespace

std::optional<FileStamp> stamp_seen_by(int pid, const std::string& path) {
  const Descriptor file = locate_in(locate(fmt::format("/proc/{}/root", pid)), path);
  return file ? FileStamp::of(file.get(), "") : std::nullopt;
}

std::optional<Links> follow_links(const ProcessInfo& process, std::span<const std::string> paths) {
  const Descriptor root = root_of(process);
  if (!root) return std::nullopt;
  const auto root_path = read_link(own_link_to(root));
  Links links;
  for (const auto& path : paths) {
    const Descriptor file = locate_in(root, path);
    auto target = file ? without_root(read_link(own_link_to(file)), root_path) : path;
    if (target != path) links.emplace(std::move(target), path);
  }
  return links;
}

std::optional<std::string> sha256_of(const Executable& executable, const ProcessInfo& process,
                                     const std::stop_token& stop) {
  const Descriptor file = open_unchanged(executable, process);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash(EVP_MD_CTX_new(),
                                                                     EVP_MD_CTX_free);
  if (!file || !hash || EVP_DigestInit(hash.get(), EVP_sha256()) != 1) return std::nullopt;
  std::vector<char> buffer(read_size);
  for (std::uint64_t left = executable.stamp.size; left > 0;) {
    const ssize_t size = read(file.get(), buffer.data(), std::min<std::uint64_t>(read_size, left));
    if (size <= 0 || stop.stop_requested()) return std::nullopt;
    EVP_DigestUpdate(hash.get(), buffer.data(), size);
    left -= size;
  }
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (EVP_DigestFinal(hash.get(), digest.data(), nullptr) != 1 ||
      FileStamp::of(file.get(), "") != executable.stamp) {
    return std::nullopt;
  }
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace postern
