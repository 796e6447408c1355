// A file of the user's that a command changes. Failures throw std::runtime_error.
#pragma once

#include <filesystem>
#include <string>

namespace postern {

class EditedFile {
 public:
  explicit EditedFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  // As the loaders read it: without a byte order mark.
  const std::string& text() const { return text_; }

  // Throws if `replace` would: the file is not writable, or has changed since it was read.
  void require_replaceable() const;
  // Atomic. It writes through a symbolic link, and keeps the owner, the mode, the ACL and a byte
  // order mark. If somebody else has changed the file, theirs stays.
  void replace(const std::string& text) const;

 private:
  std::filesystem::path path_;
  std::string bytes_;
  std::string text_;
};

}  // namespace postern
