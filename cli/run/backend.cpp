#include "cli/run/backend.hpp"

#include "sandbox/native/sandbox.hpp"

namespace postern {

std::unique_ptr<confine::Backend> start_backend(const SandboxSettings& settings,
                                                const confine::Plan& plan) {
  switch (settings.backend) {
    case BackendKind::docker:
    case BackendKind::podman: throw std::runtime_error("no container backend is built in");

    case BackendKind::native: break;

    case BackendKind::vm: throw std::runtime_error("no virtual machine backend is built in");
  }
  return std::make_unique<confine::Sandbox>(plan);
}

}  // namespace postern
