// From the policy, the configuration and the flags of `postern run` to what a sandbox is given.
#pragma once

#include "cli/command.hpp"
#include "sandbox/native/steps.hpp"
#include "sandbox/project/project.hpp"

namespace postern {

// Throws std::runtime_error if the host cannot give what they ask for. Warnings are in the view.
confine::Plan plan_sandbox(const Snapshot& snapshot, const Arguments& arguments,
                           const Project& project, const std::filesystem::path& program);

}  // namespace postern
