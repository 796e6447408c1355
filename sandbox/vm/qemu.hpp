// QEMU's command line. Failures throw std::runtime_error, with what to install.
#pragma once

#include "sandbox/native/plan.hpp"

namespace postern::confine {

fs::path find_qemu();

// False where emulation is asked for, and KVM does not work.
bool uses_kvm();

// The link to the guest is its standard input, and the guest's console its standard output. The
// kernel and the initramfs are in `machine_folder`, under these names.
std::vector<std::string> qemu_words(const fs::path& qemu, bool with_kvm,
                                    const ResourceLimits& limits);
constexpr std::string_view kernel_name = "kernel", initramfs_name = "initramfs";

}  // namespace postern::confine
