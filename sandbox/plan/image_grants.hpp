// In a container, tells the policy's paths in the image from those on the host.
#pragma once

#include "sandbox/native/plan.hpp"

namespace postern {

// Takes the image's out of `paths`: those of a system, and those that the host does not have.
std::vector<std::filesystem::path> take_image_paths(std::vector<std::filesystem::path>& paths,
                                                    const confine::ViewRequest& request);

}  // namespace postern
