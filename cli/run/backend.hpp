// Starts the backend that the configuration names.
#pragma once

#include <memory>

#include "config/sandbox.hpp"
#include "sandbox/native/backend.hpp"

namespace postern {

std::unique_ptr<confine::Backend> start_backend(const SandboxSettings& settings,
                                                const confine::Plan& plan);

}  // namespace postern
