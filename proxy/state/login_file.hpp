// One login in the state folder. It belongs to a credential's name and its token URL, so every
// project that has both shares it. All of this blocks.
#pragma once

#include <filesystem>
#include <vector>

#include "base/descriptor.hpp"
#include "filters/credentials/logins.hpp"

namespace postern {

class LoginFile {
 public:
  LoginFile(const std::filesystem::path& state_dir, const Credential& credential);
  // Those that hold a login, or a damaged one.
  static std::vector<LoginFile> all_in(const std::filesystem::path& state_dir);

  const std::filesystem::path& path() const { return path_; }
  std::string name() const;
  // It changes whenever the content does. Empty if there is no file.
  std::string stamp() const;

  // Null if there is none.
  Result<std::shared_ptr<const Login>> read() const;

  // A file to flock for the two changes below. Each of the three throws std::system_error.
  Descriptor open_lock() const;
  void write(const Login& login) const;
  void remove() const;

 private:
  explicit LoginFile(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
};

}  // namespace postern
