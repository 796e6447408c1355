#include "sandbox/native/system_calls.hpp"

#include <array>
#include <memory>
#include <vector>

#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "sandbox/native/system.hpp"

namespace postern::confine {
namespace {

constexpr std::array forbidden{
    // Namespaces and mounts.
    "unshare", "setns", "mount", "umount", "umount2", "pivot_root", "chroot", "open_tree",
    "move_mount", "fsopen", "fsconfig", "fsmount", "fspick", "mount_setattr", "open_by_handle_at",
    // Other processes.
    "pidfd_getfd", "perf_event_open",
    // Keyrings, which no namespace separates.
    "add_key", "request_key", "keyctl",
    // The kernel itself.
    "bpf", "userfaultfd", "syslog", "init_module", "finit_module", "delete_module", "kexec_load",
    "kexec_file_load"};

// These reach only the sandbox's own processes, and never its first.
constexpr std::array tracing{"ptrace", "process_vm_readv", "process_vm_writev"};

// A filter cannot see what these are asked to do. Libraries fall back when they seem to be missing.
constexpr std::array opaque{"clone3", "io_uring_setup", "io_uring_enter", "io_uring_register"};

void check(int result) {
  errno = -result;
  must(result, "filter system calls with seccomp");
}

void begin_filter(scmp_filter_ctx filter) {
  check(seccomp_reset(filter, SCMP_ACT_ALLOW));
  // Another architecture's calls have other numbers.
  check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS));
  // 32-bit programs get the same rules. No filter can read the family that their `socketcall` asks
  // for, so libseccomp has the rules on sockets refuse every socket that is made that way.
  if (seccomp_arch_native() == SCMP_ARCH_X86_64) check(seccomp_arch_add(filter, SCMP_ARCH_X86));
}

}  // namespace

void filter_system_calls(const AllowedCalls& allowed) {
  const std::unique_ptr<void, void (*)(void*)> filter(seccomp_init(SCMP_ACT_ALLOW),
                                                      seccomp_release);
  const auto deny = [&](const char* name, int error, const std::vector<scmp_arg_cmp>& when = {}) {
    check(seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(error),
                                 seccomp_syscall_resolve_name(name),
                                 static_cast<unsigned>(when.size()), when.data()));
  };
  begin_filter(filter.get());
  for (const char* name : forbidden) deny(name, EPERM);
  if (!allowed.tracing) {
    for (const char* name : tracing) deny(name, EPERM);
  }
  for (const char* name : opaque) deny(name, ENOSYS);
  // Every other kind of namespace needs a capability, which only this one would give.
  deny("clone", EPERM, {{0, SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER}});
  // Typing into the user's terminal. The kernel reads only the request's low half.
  for (const scmp_datum_t request : {TIOCSTI, TIOCLINUX, TIOCSETD})
    deny("ioctl", EPERM, {{1, SCMP_CMP_MASKED_EQ, UINT32_MAX, request}});
  // Among the later families is AF_VSOCK, which leads out of a network namespace.
  for (const char* name : {"socket", "socketpair"})
    deny(name, EAFNOSUPPORT, {{0, SCMP_CMP_GT, AF_NETLINK}});
  // A file in memory lies on no mount and under no Landlock rule.
  if (!allowed.files_in_memory) deny("memfd_create", ENOSYS);
  check(seccomp_load(filter.get()));
  if (allowed.unix_sockets) return;

  // A filter of its own, since one cannot have two answers to `socketcall`.
  begin_filter(filter.get());
  deny("socket", EACCES, {{0, SCMP_CMP_MASKED_EQ, UINT32_MAX, AF_UNIX}});
  check(seccomp_load(filter.get()));
}

}  // namespace postern::confine
