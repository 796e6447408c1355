// One view, enforced twice: on QEMU by the host's kernel, and on the command by the guest's.
#pragma once

#include "sandbox/native/plan.hpp"

namespace postern::confine {

// For QEMU, whose root the guest mounts. Throws std::runtime_error for a grant that no share can
// carry.
View monitor_view(View granted, const fs::path& qemu);

// For the command, in a guest whose root is that of QEMU.
View guest_view(const Plan& plan);

}  // namespace postern::confine
