// What one way of identifying has seen of a caller, before the policy's links and pins are applied.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace postern {

// Tells one content of a file from another, without reading it.
struct FileStamp {
  std::uint64_t mount = 0;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::int64_t changed_seconds = 0;
  std::uint32_t changed_nanoseconds = 0;

  // Nothing unless it is a regular file. The arguments are those of statx(2).
  static std::optional<FileStamp> of(int folder, const std::string& path);
  auto operator<=>(const FileStamp&) const = default;
};

// A running executable.
struct Executable {
  std::string path;  // As its process sees it.
  int pid = 0;       // 0 if postern cannot see the process.
  FileStamp stamp;
};

// Processes with equal views see the same file at each path.
struct View {
  std::uint64_t mount_namespace = 0;
  std::uint64_t root = 0;

  auto operator<=>(const View&) const = default;
};

struct ProcessInfo {
  std::vector<Executable>
      executables;  // The caller, then its ancestors. Empty if the caller is unknown.
  std::string why_unknown;
  std::string container;
  View view;
};

}  // namespace postern
