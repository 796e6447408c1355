// Identity as a virtual machine claims it. Links and digests come from the host's own files, which
// the guest has at the same paths.
#pragma once

#include "proxy/identity/identifier.hpp"

namespace postern {

std::unique_ptr<Identifier> make_guest_identifier(const IdentifierNeeds& needs);

}  // namespace postern
