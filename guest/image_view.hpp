// Joins the image's files with the host's, into the one view that the sandbox is made from.
#pragma once

#include "sandbox/native/plan.hpp"

namespace postern::guest {

// Also finds the command, and the image's bundle of roots. Gives warnings.
std::vector<std::string> add_image_to_view(confine::Plan& plan);

}  // namespace postern::guest
