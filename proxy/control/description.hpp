// What another process needs to load the files of a server or a run, and to find its log. A server
// gives it on its control socket, and a run leaves it in its folder of the index.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "config/snapshot.hpp"

namespace postern {

struct Description {
  Flags flags;  // With absolute paths, and without the command and the values of variables.
  std::filesystem::path audit_log;  // Empty unless it is a file.
};

// One line of JSON.
std::string description_of(const Snapshot& snapshot);
void save_description(const std::filesystem::path& folder, const Snapshot& snapshot);

// These block, and give nothing if there is none, or it is of another version.
std::optional<Description> read_description(const std::filesystem::path& folder);
std::optional<Description> ask_for_description(const std::filesystem::path& control_dir);

}  // namespace postern
