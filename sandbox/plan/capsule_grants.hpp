// The files and programs that a Murmur manifest grants.
#pragma once

#include "config/capsule.hpp"
#include "sandbox/native/view.hpp"

namespace postern {

// The folder that it may write, which is made if it is missing. Throws std::runtime_error.
std::filesystem::path scope_of(const Capsule& capsule);

// `command` is its first word. Throws std::runtime_error.
void add_capsule_grants(const Capsule& capsule, const std::string& command,
                        confine::ViewRequest& request, std::vector<std::string>& warnings);

}  // namespace postern
