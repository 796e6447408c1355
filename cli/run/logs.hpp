// While a command has the screen, the proxy writes to files.
#pragma once

#include <filesystem>

#include "sandbox/native/system.hpp"

namespace postern {

// A file that no other run has.
std::filesystem::path new_audit_log(const std::filesystem::path& state_dir);

// For as long as it lives, standard error goes to a file.
class DivertedErrors {
 public:
  explicit DivertedErrors(const std::filesystem::path& file);
  DivertedErrors(const DivertedErrors&) = delete;
  DivertedErrors& operator=(const DivertedErrors&) = delete;
  ~DivertedErrors();

 private:
  Descriptor screen_;
};

}  // namespace postern
