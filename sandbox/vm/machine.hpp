// The backend vm. QEMU is the command of a sealed native sandbox that has the plan's files, and
// postern's guest program makes the same sandbox once more under the guest's kernel.
#pragma once

#include <thread>

#include "sandbox/guest/guest_plan.hpp"
#include "sandbox/guest/pump.hpp"
#include "sandbox/native/sandbox.hpp"
#include "sandbox/vm/link.hpp"

namespace postern::confine {

class VirtualMachine final : public Backend {
 public:
  // An empty `kernel` is the host's.
  VirtualMachine(const fs::path& kernel, const Plan& plan, const fs::path& run_folder,
                 const fs::path& cache);

  Control& control() override { return monitor_->control(); }
  Claims* claims() override { return &claims_; }
  void forward(const std::set<std::uint16_t>& publish,
               const std::set<std::uint16_t>& host_ports) override {
    link_->forward(publish, host_ports);
  }
  int run(const FileGuard& guard, const std::function<void()>& when_ready) override;

 private:
  std::optional<int> await_boot(std::jthread& tending);
  void tend_guest(const std::stop_token& stop);

  bool uses_kvm_;
  std::optional<TerminalPlan> terminal_;
  Descriptor errors_;   // postern's own, at the start.
  Descriptor console_;  // Also has QEMU's messages.
  std::string console_end_;
  std::atomic<bool> has_booted_ = false;
  std::optional<Sandbox> monitor_;
  Claims claims_{0};
  std::optional<GuestLink> link_;
};

}  // namespace postern::confine
