// Makes a view into the root of this process's mount namespace.
#pragma once

#include "sandbox/native/view.hpp"

namespace postern::confine {

// Leaves the new root beside the host's, which is still in force.
void build_root(const View& view);
// Where a path of the new root is until then.
fs::path staged(const fs::path& path);
// Mounts a file over one that the new root shows, or over a link. Otherwise it does nothing.
void put_in_place_of(const fs::path& system_file, const fs::path& own_file);
// Nothing of the host's root is left afterwards.
void enter_root(const View& view);

}  // namespace postern::confine
