#include "cli/run/taints.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "config/sandbox.hpp"
#include "proxy/state/workload_states.hpp"
#include "proxy/taints/folder.hpp"

namespace postern {

std::vector<std::string> describe_taints(const Settings& settings) {
  const auto held = TaintFolder(settings.state_dir).read(account_of("", settings.project)).held();
  std::vector<std::string> sentences;
  for (const Taint& taint : held) {
    if (taint.request.empty()) continue;
    sentences.push_back(fmt::format("this project has the taint '{}', from {}; see postern taints",
                                    taint.name, describe_cause(taint)));
  }
  const SandboxSettings& sandbox = sandbox_settings(settings);
  for (const auto& ports : {sandbox.publish, sandbox.host_ports}) {
    for (const auto port : ports) {
      const auto leaves_open = [&](const Taint& taint) { return taint.open_ports.contains(port); };
      if (std::ranges::all_of(held, leaves_open)) continue;
      sentences.push_back(
          fmt::format("a taint closes port {0}; to open it: postern taints --open-port {0}", port));
    }
  }
  return sentences;
}

}  // namespace postern
