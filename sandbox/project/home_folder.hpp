// The sandbox's home, from outside. A sandbox may have put anything in it, so no link is followed
// and no file is written in place.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/descriptor.hpp"

namespace postern {

// Names are relative to the home. Failures throw std::system_error.
class HomeFolder {
 public:
  static constexpr std::size_t max_file_bytes = std::size_t{16} << 20;

  explicit HomeFolder(const std::filesystem::path& path);

  // Nothing unless it is a regular file within the limit.
  std::optional<std::string> read(const std::filesystem::path& name) const;
  // Whatever is in its way is replaced. What is made belongs to the home's owner.
  void write(const std::filesystem::path& name, std::string_view content,
             bool is_program = false) const;
  void remove(const std::filesystem::path& name) const;

 private:
  Descriptor make_folders(const std::filesystem::path& name) const;
  void hand_over(const Descriptor& file) const;

  std::filesystem::path path_;
  Descriptor top_;
};

}  // namespace postern
