// Starts the backend that the configuration names. Failures throw std::runtime_error.
#pragma once

#include <memory>

#include "config/sandbox.hpp"
#include "sandbox/native/backend.hpp"

namespace postern {

// Whether its keys fit together, and its program is installed.
void check_backend(const SandboxSettings& settings);

// `run_folder` is for files that must not outlast the run.
std::unique_ptr<confine::Backend> start_backend(const Settings& settings, const confine::Plan& plan,
                                                const std::filesystem::path& run_folder);

}  // namespace postern
