#include "console/sources/log_file.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include <fcntl.h>
#include <sys/stat.h>

namespace postern::console {
namespace {

constexpr std::int64_t max_backlog_bytes = std::int64_t{4} << 20;
constexpr std::int64_t log_block_bytes = std::int64_t{256} << 10;
constexpr std::size_t max_log_line_bytes = std::size_t{1} << 20;

// Opening a pipe or a device could wait, or take records from their reader.
Descriptor open_regular_file(const std::filesystem::path& path) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing)) return Descriptor();
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

struct stat status_of_log(const Descriptor& file) {
  struct stat status{};
  fstat(file.get(), &status);
  return status;
}

std::string read_block(const Descriptor& file, std::int64_t offset, std::int64_t size) {
  std::string block(size, '\0');
  block.resize(std::max<ssize_t>(pread(file.get(), block.data(), block.size(), offset), 0));
  return block;
}

}  // namespace

bool LogTail::read_new(const std::function<void(std::string_view)>& on_line) {
  const bool has_skipped = file_ && read_open_file(on_line);
  struct stat named{};
  if (stat(path_.c_str(), &named) != 0 || (file_ && named.st_ino == status_of_log(file_).st_ino))
    return has_skipped;
  *this = LogTail(path_);
  file_ = open_regular_file(path_);
  return (file_ && read_open_file(on_line)) || has_skipped;
}

bool LogTail::read_open_file(const std::function<void(std::string_view)>& on_line) {
  const std::int64_t size = status_of_log(file_).st_size;
  const bool skips = size - (size < offset_ ? 0 : offset_) > max_backlog_bytes;
  if (size < offset_ || skips) {
    offset_ = skips ? size - max_backlog_bytes : 0;
    is_mid_line_ = skips;
    unfinished_.clear();
  }
  while (offset_ < size) {
    const std::string block = read_block(file_, offset_, std::min(size - offset_, log_block_bytes));
    if (block.empty()) break;
    offset_ += std::ssize(block);
    std::string_view rest = block;
    for (std::size_t end = 0; (end = rest.find('\n')) != rest.npos; rest.remove_prefix(end + 1)) {
      unfinished_.append(rest.substr(0, end));
      if (!std::exchange(is_mid_line_, false)) on_line(unfinished_);
      unfinished_.clear();
    }
    if (unfinished_.size() < max_log_line_bytes) unfinished_.append(rest);
  }
  return skips;
}

void read_backwards(const std::filesystem::path& path,
                    const std::function<bool(std::string_view)>& on_line) {
  const Descriptor file = open_regular_file(path);
  std::string later;  // The end of a line whose start is not read yet.
  for (std::int64_t end = file ? status_of_log(file).st_size : 0; end > 0;) {
    const std::int64_t start = std::max<std::int64_t>(end - log_block_bytes, 0);
    std::string block = read_block(file, start, end - start) + later;
    std::size_t length = block.size();
    while (auto* found = static_cast<char*>(memrchr(block.data(), '\n', length))) {
      *found = '\0';
      const auto at = static_cast<std::size_t>(found - block.data());
      if (!on_line({found + 1, length - at - 1})) return;
      length = at;
    }
    later.assign(block, 0, std::min(length, max_log_line_bytes));
    end = start;
  }
  if (!later.empty()) on_line(later);
}

}  // namespace postern::console
