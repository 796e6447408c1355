#pragma once

#include "sandbox/native/view.hpp"

namespace postern::confine {

constexpr std::string_view lacks_landlock =
    "this kernel has no Landlock: it takes Linux 5.13, with 'landlock' in the boot parameter lsm=. "
    "To go without, set 'landlock: {compatibility: best_effort}' in the policy";

// 0 without Landlock. POSTERN_MAX_LANDLOCK_ABI lowers it, to show what an older kernel would do.
int landlock_abi();

// Holds this process and all that it starts to the view, which must be its root already.
void apply_landlock(const View& view, int abi);

}  // namespace postern::confine
