// From the policy and the configuration to what a sandbox is given.
#pragma once

#include "sandbox/native/plan.hpp"
#include "sandbox/project/project.hpp"

namespace postern {

// What one run adds to its snapshot.
struct RunRequest {
  Project project;
  // On the host: the command, or a WASI module's runtime. Empty where an image has it.
  std::filesystem::path program;
  bool is_wasi = false;
  std::vector<std::string> words;          // The command, with its arguments.
  std::optional<Containment> containment;  // None for the policy's.
  std::filesystem::path system_roots;      // The host's bundle of root certificates.
};

// Throws std::runtime_error if the host cannot give what they ask for. Warnings are in the view.
confine::Plan plan_sandbox(const Snapshot& snapshot, const RunRequest& run);

// A debugger can make a program do anything, so a policy that relies on a program's content or on
// a list of programs forbids tracing.
bool allows_tracing(const Snapshot& snapshot);

}  // namespace postern
