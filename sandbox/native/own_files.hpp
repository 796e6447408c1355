// The files that postern writes for a sandbox, and puts in place of the system's.
#pragma once

#include "sandbox/native/plan.hpp"
#include "sandbox/native/trust_stores.hpp"

namespace postern::confine {

// Between build_root and enter_root.
void add_own_files(const Plan& plan, const TrustFiles& trust);

}  // namespace postern::confine
