// Adds the sidecar to a pod that has no hazards. A second time changes nothing.
#pragma once

#include <string>
#include <vector>

#include "sandbox/kubernetes/sidecar.hpp"

namespace postern::kubernetes {

// Nothing marks a pod as done: containers and volumes that bear postern's names are replaced.
// Returns warnings about what its author may not expect.
std::vector<std::string> confine_pod(Json& spec, const InjectionSettings& injection);
// For one that joins a confined pod.
void confine_ephemeral_container(Json& container, const Json& spec,
                                 const InjectionSettings& injection);

// The keys from an object of this kind to its pod template. Null for a kind that has none.
const char* template_keys_of(std::string_view kind);

}  // namespace postern::kubernetes
