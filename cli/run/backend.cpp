#include "cli/run/backend.hpp"

#include "sandbox/container/container.hpp"
#include "sandbox/container/engine.hpp"
#include "sandbox/native/sandbox.hpp"
#include "sandbox/vm/machine.hpp"
#include "sandbox/vm/qemu.hpp"

namespace postern {

void check_backend(const SandboxSettings& settings) {
  if (settings.has_image() && settings.image.empty())
    throw std::runtime_error("a container needs an image: give --image, or sandbox.image");
  if (settings.has_image()) confine::find_engine(settings.backend);
  if (settings.backend == BackendKind::vm) confine::find_qemu();
}

std::unique_ptr<confine::Backend> start_backend(const Settings& settings, const confine::Plan& plan,
                                                const std::filesystem::path& run_folder) {
  const SandboxSettings& sandbox = sandbox_settings(settings);
  if (sandbox.has_image()) return std::make_unique<confine::Container>(sandbox, plan, run_folder);
  if (sandbox.backend == BackendKind::vm)
    return std::make_unique<confine::VirtualMachine>(sandbox.kernel, plan, run_folder,
                                                     settings.state_dir / "vm");
  return std::make_unique<confine::Sandbox>(plan);
}

}  // namespace postern
