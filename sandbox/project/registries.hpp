// The package registries that the user's own tools say they use.
#pragma once

#include "sandbox/project/draft.hpp"

namespace postern {

// Adds each registry recipe whose tool is installed. The working folder must not be the project's,
// whose files an agent may have written.
void add_registries(Draft& draft);

}  // namespace postern
