// In a container: makes the sandbox, hands its channel to postern, and ends when either of them
// does.
#pragma once

#include <filesystem>

namespace postern::guest {

// `folder` has the files that postern has written for it. Gives the exit status.
int run_container(const std::filesystem::path& folder);

}  // namespace postern::guest
