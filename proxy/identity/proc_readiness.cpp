#include "proxy/identity/proc_readiness.hpp"

#include <algorithm>
#include <condition_variable>

#include "base/process.hpp"
#include "config/taints.hpp"
#include "proxy/identity/procfs.hpp"

namespace postern {
namespace {

constexpr std::chrono::milliseconds check_every{500};

bool takes_redirects(const Snapshot& snapshot) {
  const auto has_network = [](const Workload& one) { return !one.network.empty(); };
  return !snapshot.settings.listen.transparent.empty() || !snapshot.settings.networks.empty() ||
         snapshot.flags.contains("--sidecar") ||
         std::ranges::any_of(snapshot.workloads, has_network);
}

bool names_binaries(const Workload& workload) {
  const auto is_for_some = [](const Entry& entry) {
    return std::ranges::none_of(
        entry.binaries, [](const Binary& one) { return one.path == "/**" && one.sha256.empty(); });
  };
  return std::ranges::any_of(policies_of(workload), [&](const Policy* policy) {
    return std::ranges::any_of(policy->entries(), is_for_some);
  });
}

std::optional<std::string> obstacle() {
  if (!sees_other_processes()) {
    return "postern sees no process but itself; share the workload's PID namespace "
           "(shareProcessNamespace in a pod, --pid for a container)";
  }
  if (!has_capability(CAP_SYS_PTRACE) ||
      !(has_capability(CAP_DAC_READ_SEARCH) || has_capability(CAP_DAC_OVERRIDE))) {
    return "postern may not inspect other users' processes; give it SYS_PTRACE and DAC_READ_SEARCH";
  }
  return std::nullopt;
}

// Only the want of other processes can pass by itself, when the workload starts.
void watch(const std::stop_token& stop, Health& health) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any pause;
  while (!stop.stop_requested()) {
    const auto cause = obstacle();
    if (!cause) break;
    health.fail("identity", *cause);
    pause.wait_for(lock, stop, check_every, [] { return false; });
  }
  health.recover("identity");
}

}  // namespace

ProcReadiness::ProcReadiness(const IdentifierNeeds& needs) {
  if (!takes_redirects(needs.snapshot) ||
      std::ranges::none_of(needs.snapshot.workloads, names_binaries)) {
    return;
  }
  if (const auto cause = obstacle()) {
    needs.health.fail("identity", *cause);
    thread_ = std::jthread(watch, std::ref(needs.health));
  }
}

}  // namespace postern
