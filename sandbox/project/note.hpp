// What an agent is told of its sandbox, in the file where it looks for the user's instructions.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "config/snapshot.hpp"

namespace postern {

// In Markdown.
std::string note_for_agent(const Snapshot& snapshot,
                           const std::vector<std::filesystem::path>& writable);

}  // namespace postern
