// The host's files that an engine mounts. They go to a place of their own, so that no link in the
// image can lead them astray, and the guest program puts them where the view has them.
#pragma once

#include "sandbox/guest/guest_plan.hpp"

namespace postern::confine {

struct Volume {
  fs::path source;
  fs::path target;
  bool is_writable = false;
  bool is_device = false;
};

// Gives each of the host's places its source in the container, which is below `folder`. Throws
// std::runtime_error.
std::vector<Volume> plan_volumes(GuestPlan& guest, const fs::path& folder);

}  // namespace postern::confine
