// While a command has the screen, the proxy writes to files.
#pragma once

#include <filesystem>
#include <string>

#include "config/snapshot.hpp"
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

// In the form of a record's time.
std::string audit_time_now();

// A few lines on what was refused from that time on, and how to allow it. Empty if nothing was.
std::string summarise_refusals(const Snapshot& snapshot, const std::string& since);

}  // namespace postern
