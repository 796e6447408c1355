// What in a pod would take a container around postern, or to its secrets.
#pragma once

#include <string>
#include <vector>

#include "sandbox/kubernetes/sidecar.hpp"

namespace postern::kubernetes {

struct Hazard {
  std::string pointer;  // A JSON pointer, from the pod's spec.
  std::string message;
};

// postern's own containers and volumes are passed over, since injection replaces them.
std::vector<Hazard> hazards_of_pod(const Json& spec, const InjectionSettings& injection);
std::vector<Hazard> hazards_of_container(const Json& container, const InjectionSettings& injection);

// Adds the Secrets that the pod's sidecar already has, whose names Kustomize may have changed.
InjectionSettings with_mounted_secrets(const Json& spec, InjectionSettings injection);

}  // namespace postern::kubernetes
