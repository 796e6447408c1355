#include "proxy/identity/hook.hpp"

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <span>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/process.hpp"

namespace postern {

// The build writes this, from bpf/hook.c.
std::span<const unsigned char> hook_object();

namespace {

constexpr std::size_t reports_per_read = 4096;

void require_capabilities() {
  const bool may_load =
      has_capability(CAP_SYS_ADMIN) ||
      (has_capability(CAP_BPF) && has_capability(CAP_PERFMON) && has_capability(CAP_NET_ADMIN));
  if (!may_load) {
    throw std::runtime_error(
        "postern lacks a capability; run it as root, or give it BPF, PERFMON and NET_ADMIN");
  }
}

void require(bool has_worked, std::string_view step) {
  if (has_worked) return;
  const auto* needs =
      errno == EPERM ? "capabilities outside any user namespace, and no seccomp filter on bpf()"
                     : "Linux 5.15 or later, built with BTF";
  throw std::runtime_error(fmt::format("cannot {} ({}); it needs {}", step, error_text(), needs));
}

}  // namespace

bool is_cgroup2(const std::filesystem::path& path) {
  struct statfs facts{};
  return statfs(path.c_str(), &facts) == 0 && facts.f_type == CGROUP2_SUPER_MAGIC;
}

std::filesystem::path cgroup_root() {
  // systemd uses the second where version 1 is mounted too.
  for (const char* place : {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"}) {
    if (is_cgroup2(place)) return place;
  }
  throw std::runtime_error(
      "cgroup version 2 is not at /sys/fs/cgroup; name a cgroup with --cgroup");
}

bool is_own_container(const std::filesystem::path& root) {
  // The machine's true root has no type.
  if (access((root / "cgroup.type").c_str(), F_OK) != 0) return false;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (line == "0::/") return true;
  }
  return false;
}

Hook::Hook(const std::filesystem::path& cgroup, OnReport on_report)
    : on_report_(std::move(on_report)),
      cgroup_(open(cgroup.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
      object_(nullptr, bpf_object__close),
      ring_(nullptr, ring_buffer__free),
      link_(nullptr, bpf_link__destroy) {
  struct stat folder{};
  if (!cgroup_ || fstat(cgroup_.get(), &folder) != 0)
    throw std::runtime_error(fmt::format("cannot open {}: {}", cgroup.string(), error_text()));
  require_capabilities();
  if (!secure_getenv("POSTERN_LIBBPF_LOG")) libbpf_set_print(nullptr);
  const bpf_object_open_opts naming{.sz = sizeof naming, .object_name = "postern"};
  object_.reset(bpf_object__open_mem(hook_object().data(), hook_object().size(), &naming));
  require(object_ && bpf_object__load(object_.get()) == 0, "load the hook");

  const auto program = [&](const char* name) {
    return bpf_object__find_program_by_name(object_.get(), name);
  };
  const std::uint64_t cgroup_id = folder.st_ino;
  bpf_test_run_opts run;
  std::memset(&run, 0, sizeof run);  // libbpf reads the padding too.
  run.sz = sizeof run;
  run.ctx_in = &cgroup_id;
  run.ctx_size_in = sizeof cgroup_id;
  require(bpf_prog_test_run_opts(bpf_program__fd(program("introduce")), &run) == 0,
          "set up the hook");

  const auto pass_on = [](void* self, void* bytes, std::size_t size) {
    auto& hook = *static_cast<Hook*>(self);
    hook.on_report_({static_cast<const char*>(bytes), size});
    return --hook.reads_left_ > 0 ? 0 : -EAGAIN;
  };
  ring_descriptor_ = bpf_object__find_map_fd_by_name(object_.get(), "reports");
  ring_.reset(ring_buffer__new(ring_descriptor_, pass_on, this, nullptr));
  require(ring_ != nullptr, "map the hook's reports");
  link_.reset(bpf_program__attach_cgroup(program("report_connect"), cgroup_.get()));
  require(link_ != nullptr, "attach the hook to " + cgroup.string());
}

void Hook::read_reports() {
  reads_left_ = reports_per_read;
  ring_buffer__consume(ring_.get());
}

bool Hook::cgroup_exists() const { return faccessat(cgroup_.get(), "cgroup.procs", F_OK, 0) == 0; }

}  // namespace postern
