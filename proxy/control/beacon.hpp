// How a console finds its user's servers and sandboxes, whichever state folders they have. Each
// listens on an abstract socket, and tells its own user where its state folder is. Nothing is
// stored.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "proxy/net/task.hpp"

namespace postern {

// For as long as the task lives.
Task<> announce_state_dir(std::filesystem::path state_dir);

// It blocks. `heard` holds the beacons that need not be asked again, and is brought up to date.
std::vector<std::filesystem::path> newly_announced_state_dirs(std::set<std::string>& heard);

}  // namespace postern
