// Guesses at the grant that a run was missing. Each hint is a sentence that names the key, and is
// safe to print.
#pragma once

#include "sandbox/native/port_watch.hpp"
#include "sandbox/native/steps.hpp"

namespace postern {

// The ports that the sandbox tried in vain, and on which the host listens. These are near certain.
std::vector<std::string> hints_at_host_ports(const confine::SeenPorts& seen);

// Servers that were not published, and the host's paths that are not granted although the command,
// a link in the working folder or a manifest there names them. A run may well need none of them.
std::vector<std::string> hints_at_other_grants(const confine::Plan& plan,
                                               const confine::SeenPorts& seen);

}  // namespace postern
