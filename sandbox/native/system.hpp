// While a sandbox is set up, every failed system call is fatal, and says what it was for.
#pragma once

#include <cerrno>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include <unistd.h>

#include "base/descriptor.hpp"
#include "base/files.hpp"

namespace postern::confine {

namespace fs = std::filesystem;

inline int must(long result, std::string_view action, const fs::path& path = {}) {
  if (result >= 0) return static_cast<int>(result);
  const int error = errno;
  throw std::system_error(
      error, std::generic_category(),
      "cannot " + std::string(action) + (path.empty() ? "" : " ") + path.string());
}

// For any call that returns a new descriptor.
inline Descriptor must_open(long result, std::string_view action, const fs::path& path = {}) {
  return Descriptor(must(result, action, path));
}

inline void must_write(const Descriptor& file, std::string_view text, const fs::path& name) {
  if (!write_all(file.get(), text)) must(-1, "write", name);
}

}  // namespace postern::confine
