// Fits an image that was built for its own user to the one who runs it. The changes go to the
// container's layer, which is thrown away.
#pragma once

#include "sandbox/native/plan.hpp"

namespace postern::guest {

// Adds the image's variables to the plan's, and makes the result this process's own.
void adopt_environment(confine::Plan& plan);

// As root. `owner` is the id by which the command reaches files.
void prepare_image(const confine::Plan& plan, uid_t owner);

}  // namespace postern::guest
