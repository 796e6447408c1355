#include "sandbox/vm/qemu.hpp"

#include <cmath>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>

#include "base/text.hpp"
#include "sandbox/guest/guest_plan.hpp"
#include "sandbox/native/installation.hpp"

namespace postern::confine {
namespace {

constexpr std::uint64_t mebibyte = 1 << 20;
constexpr std::uint64_t usual_memory = 4096 * mebibyte;
constexpr int usual_cpus = 4;

// Nested in a machine that hides these flags, /dev/kvm can open and still boot nothing.
std::optional<std::string> why_no_kvm() {
  const std::string cpu = read_whole("/proc/cpuinfo").value_or("");
  if (!contains(cpu, " vmx ") && !contains(cpu, " svm "))
    return "the processor shows neither vmx nor svm; turn on virtualisation in the firmware";
  if (Descriptor(open("/dev/kvm", O_RDWR | O_CLOEXEC))) return std::nullopt;
  return errno == ENOENT ? "there is no /dev/kvm; load the module kvm_intel or kvm_amd"
                         : "you may not open /dev/kvm; join the group kvm, and log in again";
}

// Beside the command's, the guest's kernel needs a fixed part, and some for each page.
std::uint64_t guest_memory(const ResourceLimits& limits) {
  if (limits.memory) return *limits.memory + *limits.memory / 32 + 256 * mebibyte;
  return std::min<std::uint64_t>(usual_memory, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2);
}

int guest_cpus(const ResourceLimits& limits) {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return std::min(CPU_COUNT(&cores),
                  limits.cpus ? static_cast<int>(std::ceil(*limits.cpus)) : usual_cpus);
}

// An emulated guest has the host's time stamp counter, and may hang as it measures its rate.
std::string clock_parameters() {
#ifdef __x86_64__
  const auto start = std::chrono::steady_clock::now();
  const auto first = __builtin_ia32_rdtsc();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const auto ticks = static_cast<double>(__builtin_ia32_rdtsc() - first);
  const std::chrono::duration<double, std::milli> elapsed =
      std::chrono::steady_clock::now() - start;
  return fmt::format(" tsc_early_khz={:.0f} tsc=reliable no_timer_check", ticks / elapsed.count());
#else
  return {};
#endif
}

}  // namespace

fs::path find_qemu() {
#ifndef __x86_64__
  throw std::runtime_error("the backend vm works only on x86-64");
#endif
  if (const auto found = find_program("qemu-system-x86_64")) return fs::canonical(*found);
  throw std::runtime_error(
      "qemu-system-x86_64 is not on PATH: install the package qemu-system-x86");
}

bool uses_kvm() {
  const auto obstacle = why_no_kvm();
  const char* emulate = secure_getenv("POSTERN_VM_EMULATE");
  if (obstacle && (emulate == nullptr || emulate != std::string_view("1")))
    throw std::runtime_error(fmt::format(
        "a virtual machine needs KVM, and {}. To run it slowly without, set POSTERN_VM_EMULATE=1",
        *obstacle));
  return !obstacle;
}

std::vector<std::string> qemu_words(const fs::path& qemu, bool with_kvm,
                                    const ResourceLimits& limits) {
  const fs::path folder = machine_folder;
  std::vector<std::string> words{qemu, "-nodefaults", "-no-user-config", "-no-reboot"};
  const auto add = [&](const char* option, std::string value) {
    words.insert(words.end(), {option, std::move(value)});
  };
  add("-machine", "q35,sata=off,smbus=off,smm=off");
  add("-accel", with_kvm ? "kvm" : "tcg");
  add("-cpu", with_kvm ? "host" : "max,la57=off");
  add("-m", std::to_string(guest_memory(limits) / mebibyte));
  // Emulated processors spin for each other, which on a busy host can stall the boot.
  add("-smp", std::to_string(with_kvm ? guest_cpus(limits) : 1));
  add("-display", "none");
  add("-nic", "none");
  add("-kernel", folder / kernel_name);
  add("-initrd", folder / initramfs_name);
  add("-append", "console=ttyS0 quiet loglevel=2 panic=-1 cryptomgr.notests" +
                     (with_kvm ? "" : clock_parameters()));
  add("-chardev", "socket,id=console,fd=1");
  add("-serial", "chardev:console");
  add("-chardev", "socket,id=link,fd=0");
  add("-device", "virtio-serial-pci");
  add("-device", "virtserialport,chardev=link,nr=1");
  // Both are the root of QEMU's sandbox, whose mounts keep each grant to its rights.
  const std::string share = "local,path=/,security_model=none,multidevs=remap,mount_tag=";
  add("-virtfs", share + "live");
  add("-virtfs", share + "cached,readonly=on");
  return words;
}

}  // namespace postern::confine
