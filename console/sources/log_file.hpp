// Reading an audit log of any size from its end.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"

namespace postern::console {

// Follows a log as `tail -F` does. The proxy has no part in that, so it costs the proxy nothing.
class LogTail {
 public:
  explicit LogTail(std::filesystem::path path) : path_(std::move(path)) {}

  // Gives each new whole line; of one that is too long, only its start. True if it has skipped
  // some, as it does at the start of a long log and whenever it is far behind.
  bool read_new(const std::function<void(std::string_view)>& on_line);

 private:
  bool read_open_file(const std::function<void(std::string_view)>& on_line);

  std::filesystem::path path_;
  Descriptor file_;
  std::int64_t offset_ = 0;
  std::string unfinished_;
  bool is_mid_line_ = false;  // After a skip.
};

// The last line first, until `on_line` gives false. Each line is followed by a NUL.
void read_backwards(const std::filesystem::path& path,
                    const std::function<bool(std::string_view)>& on_line);

}  // namespace postern::console
