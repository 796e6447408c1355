// The files that postern writes for a sandbox, and puts in place of the host's.
#pragma once

#include "sandbox/native/steps.hpp"

namespace postern::confine {

// Between build_root and enter_root.
void add_own_files(const Plan& plan, std::string_view ca_pem);

}  // namespace postern::confine
