// Makes a view into the root of this process's mount namespace.
#pragma once

#include "sandbox/native/view.hpp"

namespace postern::confine {

// Leaves the new root beside the host's, which is still in force.
void build_root(const View& view);
// Fills `own_folder`, and puts its files in place of the system's resolver and roots.
void add_own_files(std::string_view ca_pem, const fs::path& system_roots);
// Nothing of the host's root is left afterwards.
void enter_root(const View& view);

}  // namespace postern::confine
