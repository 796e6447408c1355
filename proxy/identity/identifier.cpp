#include "proxy/identity/identifier.hpp"

#include <fmt/core.h>

#include "base/log.hpp"
#include "proxy/identity/ebpf_identifier.hpp"
#include "proxy/identity/guest_identifier.hpp"
#include "proxy/identity/hook.hpp"
#include "proxy/identity/proc_identifier.hpp"

namespace postern {
namespace {

class NoIdentifier final : public Identifier {
  Task<Caller> identify(Flow /*flow*/, Policies /*policies*/) override {
    co_return Caller{.identity = Caller::Identity::unchecked};
  }
  std::string_view name() const override { return "off"; }
};

std::unique_ptr<Identifier> make_ebpf_if_it_helps(const IdentifierNeeds& needs) {
  const Settings& settings = needs.snapshot.settings;
  if (!settings.cgroup.empty()) return make_ebpf_identifier(settings.cgroup, needs);
  const auto root = cgroup_root();
  if (settings.identity == IdentityMode::automatic && is_own_container(root)) {
    throw std::runtime_error(
        "postern sees only its own container's cgroup; give it the host's cgroup namespace");
  }
  return make_ebpf_identifier(root, needs);
}

}  // namespace

std::unique_ptr<Identifier> make_identifier(const IdentifierNeeds& needs) {
  const Settings& settings = needs.snapshot.settings;
  if (settings.identity == IdentityMode::off) return std::make_unique<NoIdentifier>();
  if (needs.sandbox.claims != nullptr) return make_guest_identifier(needs);
  if (settings.identity == IdentityMode::proc) return make_proc_identifier(needs);
  if (!settings.cgroup.empty() && !is_cgroup2(settings.cgroup)) {
    throw std::runtime_error(
        fmt::format("{} is not a cgroup of version 2; give --cgroup a folder under /sys/fs/cgroup",
                    settings.cgroup.string()));
  }
  try {
    return make_ebpf_if_it_helps(needs);
  } catch (const std::runtime_error& error) {
    if (settings.identity == IdentityMode::ebpf)
      throw std::runtime_error(fmt::format("identity by eBPF cannot work: {}", error.what()));
    log_info(fmt::format("identity comes from /proc, and not from eBPF: {}", error.what()));
  }
  return make_proc_identifier(needs);
}

}  // namespace postern
