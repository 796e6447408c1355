#pragma once

#include "sandbox/guest/guest_plan.hpp"

namespace postern::guest {

// Makes a new terminal this process's own and its standard streams, and gives its master.
Descriptor open_terminal(confine::GuestPlan& guest);

}  // namespace postern::guest
