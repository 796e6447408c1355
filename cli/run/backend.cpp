#include "cli/run/backend.hpp"

#include "base/text.hpp"
#include "sandbox/container/container.hpp"
#include "sandbox/container/engine.hpp"
#include "sandbox/native/sandbox.hpp"
#include "sandbox/vm/machine.hpp"
#include "sandbox/vm/qemu.hpp"

namespace postern {
namespace {

// A backend starts programs outside the sandbox, and an engine starts more. While this lives, none
// of them comes from a folder such as the project's .venv/bin.
class TrustedPath {
 public:
  explicit TrustedPath(const std::vector<std::filesystem::path>& untrusted) {
    const char* given = secure_getenv("PATH");
    if (given == nullptr) return;
    std::vector<std::string> kept;
    for (const auto folder : split(whole_.emplace(given), ':')) {
      const auto found = folder.starts_with('/') ? confine::resolve(folder) : std::nullopt;
      if (found && !confine::touches_any(*found, untrusted)) kept.emplace_back(folder);
    }
    setenv("PATH", kept.empty() ? "/usr/bin" : join(kept, ":").c_str(), 1);
  }
  TrustedPath(const TrustedPath&) = delete;
  TrustedPath& operator=(const TrustedPath&) = delete;
  ~TrustedPath() {
    if (whole_) setenv("PATH", whole_->c_str(), 1);
  }

 private:
  std::optional<std::string> whole_;
};

}  // namespace

void check_backend(const SandboxSettings& settings) {
  if (settings.has_image() && settings.image.empty())
    throw std::runtime_error("a container needs an image: give --image, or sandbox.image");
  if (settings.has_image()) confine::find_engine(settings.backend);
  if (settings.backend == BackendKind::vm) confine::find_qemu();
}

std::unique_ptr<confine::Backend> start_backend(const Settings& settings, const confine::Plan& plan,
                                                const std::filesystem::path& run_folder) {
  const SandboxSettings& sandbox = sandbox_settings(settings);
  const TrustedPath path(plan.untrusted);
  if (sandbox.has_image()) return std::make_unique<confine::Container>(sandbox, plan, run_folder);
  if (sandbox.backend == BackendKind::vm)
    return std::make_unique<confine::VirtualMachine>(sandbox.kernel, plan, run_folder,
                                                     settings.state_dir / "vm");
  return std::make_unique<confine::Sandbox>(plan);
}

}  // namespace postern
