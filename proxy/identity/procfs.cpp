#include "proxy/identity/procfs.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <ctime>
#include <fstream>
#include <memory>

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.hpp"

namespace postern {
namespace {

constexpr std::size_t max_ancestors = 64;
constexpr std::size_t container_id_length = 64;

// Calls visit(folder's descriptor, name, number) for each entry whose name is a number.
template <class Visit>
void for_each_number(const std::string& path, const Visit& visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (!folder) return;
  while (const dirent* entry = readdir(folder.get())) {
    if (const auto number = parse_unsigned(entry->d_name))
      visit(dirfd(folder.get()), entry->d_name, *number);
  }
}

std::string executable_of(int pid) {
  const auto link = fmt::format("/proc/{}/exe", pid);
  std::string path = read_link(link);
  // The kernel adds this to a replaced file's name, and a workload can add it to any file's.
  constexpr std::string_view deleted = " (deleted)";
  struct stat executable{};
  if (path.ends_with(deleted) && stat(link.c_str(), &executable) == 0 && executable.st_nlink == 0)
    path.resize(path.size() - deleted.size());
  return without_root(std::move(path), read_link(fmt::format("/proc/{}/root", pid)));
}

struct Lineage {
  int parent = 0;
  std::ptrdiff_t depth = 0;  // Of PID namespaces, counted from ours.
};

Lineage lineage_of(int pid) {
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  Lineage lineage;
  for (std::string line; lineage.depth == 0 && std::getline(status, line);) {
    const auto [name, value] = cut(line, ':');
    if (name == "PPid") lineage.parent = static_cast<int>(parse_unsigned(trim(value)).value_or(0));
    if (name == "NSpid") lineage.depth = std::count(value.begin(), value.end(), '\t');
  }
  return lineage;
}

std::string container_of(int pid) {
  std::ifstream groups(fmt::format("/proc/{}/cgroup", pid));
  for (std::string line; std::getline(groups, line);) {
    if (auto id = container_in(line); !id.empty()) return id;
  }
  return {};
}

std::optional<Executable> image_of(int pid) {
  auto path = executable_of(pid);
  const auto stamp = FileStamp::of(AT_FDCWD, fmt::format("/proc/{}/exe", pid));
  if (path.empty()) return std::nullopt;
  return Executable{std::move(path), pid, stamp.value_or(FileStamp{})};
}

std::uint64_t inode_of(const std::string& path) {
  struct stat facts{};
  return stat(path.c_str(), &facts) == 0 ? facts.st_ino : 0;
}

}  // namespace

std::optional<FileStamp> FileStamp::of(int folder, const std::string& path) {
  struct statx facts{};
  if (statx(folder, path.c_str(), AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_MNT_ID, &facts) != 0 ||
      !S_ISREG(facts.stx_mode)) {
    return std::nullopt;
  }
  return FileStamp{facts.stx_mnt_id, facts.stx_ino, facts.stx_size, facts.stx_ctime.tv_sec,
                   facts.stx_ctime.tv_nsec};
}

std::string read_link(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = readlink(path.c_str(), target.data(), target.size());
  return size <= 0 || size == PATH_MAX ? std::string() : std::string(target.data(), size);
}

std::string without_root(std::string path, const std::string& root) {
  if (root.size() > 1 && path.starts_with(root + "/")) path.erase(0, root.size());
  return path;
}

std::vector<int> list_processes() {
  std::vector<int> pids;
  for_each_number("/proc", [&](int /*folder*/, const char* /*name*/, std::uint64_t pid) {
    pids.push_back(static_cast<int>(pid));
  });
  return pids;
}

std::vector<std::uint32_t> sockets_of(int pid) {
  constexpr std::string_view prefix = "socket:[";
  std::vector<std::uint32_t> inodes;
  for_each_number(
      fmt::format("/proc/{}/fd", pid), [&](int folder, const char* name, std::uint64_t /*number*/) {
        std::array<char, 32> buffer{};
        const std::string_view target(
            buffer.data(),
            std::max<ssize_t>(readlinkat(folder, name, buffer.data(), buffer.size()), 0));
        if (!target.starts_with(prefix)) return;
        if (const auto inode = parse_unsigned(cut(target.substr(prefix.size()), ']').first))
          inodes.push_back(static_cast<std::uint32_t>(*inode));
      });
  return inodes;
}

std::optional<std::chrono::nanoseconds> cpu_time_of(int pid) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
    return std::nullopt;
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::optional<ProcessInfo> describe_process(int pid) {
  auto own = image_of(pid);
  if (!own) return std::nullopt;
  ProcessInfo process{
      .executables = {std::move(*own)}, .container = container_of(pid), .view = view_of(pid)};
  Lineage lineage = lineage_of(pid);
  for (std::size_t count = 0; count < max_ancestors && lineage.parent > 0; ++count) {
    const auto [ancestor, depth] = std::exchange(lineage, lineage_of(lineage.parent));
    // A container is the outermost namespace below ours, and above it lies its engine. Namespaces
    // further in are an agent's own sandboxes.
    if (lineage.depth < depth && lineage.depth == 1) break;
    if (auto executable = image_of(ancestor)) process.executables.push_back(std::move(*executable));
  }
  return process;
}

View view_of(int pid) {
  return {inode_of(fmt::format("/proc/{}/ns/mnt", pid)),
          inode_of(fmt::format("/proc/{}/root", pid))};
}

// Engines name a container's cgroup after its id. The outermost is the one a workload cannot make.
std::string container_in(std::string_view cgroup) {
  for (std::size_t start = 0, end = 0; start < cgroup.size(); start = end + 1) {
    end = std::min(cgroup.find_first_not_of("0123456789abcdef", start), cgroup.size());
    if (end - start == container_id_length) return std::string(cgroup.substr(start, 12));
  }
  return {};
}

bool sees_other_processes() {
  return std::ranges::any_of(list_processes(),
                             [](int pid) { return pid != getpid() && pid != getppid(); });
}

}  // namespace postern
