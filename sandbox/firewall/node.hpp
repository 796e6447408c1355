// Telling a node's network namespace from a pod's. A sidecar's rules would cut a node off.
#pragma once

#include <optional>
#include <string>

namespace postern {

// Why this thread's network namespace seems to be that of a node, or of an engine's host.
std::optional<std::string> sign_of_a_node();

}  // namespace postern
