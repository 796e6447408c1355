#include "guest/boot.hpp"

#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "sandbox/guest/guest_plan.hpp"

namespace postern::guest {
namespace {

using namespace confine;

void load_modules() {
  for (int index = 0;; ++index) {
    const Descriptor module(open(fmt::format("/modules/{}", index).c_str(), O_RDONLY | O_CLOEXEC));
    if (!module) return;
    must(syscall(SYS_finit_module, module.get(), "", 0),
         fmt::format("load kernel module number {}", index));
  }
}

void mount_new(const char* type, const fs::path& folder, const char* options = nullptr,
               const char* source = "none") {
  mkdir(folder.c_str(), 0755);
  must(mount(source, folder.c_str(), type, MS_NOSUID, options), "mount", folder);
}

void mount_share(const char* tag, const fs::path& folder, const char* cache) {
  const auto options =
      fmt::format("trans=virtio,version=9p2000.L,msize=512000,access=client,cache={}", cache);
  mount_new("9p", folder, options.c_str(), tag);
}

// The driver makes the port a moment after it is loaded, and then learns that the host is there.
Descriptor open_link() {
  for (int tries = 0; tries < 3000; ++tries) {
    for (const fs::path& path : matching("/dev", "vport*p1")) {
      Descriptor port(open(path.c_str(), O_RDWR | O_CLOEXEC));
      pollfd state{port.get(), POLLOUT, 0};
      if (port && poll(&state, 1, 0) == 1 && state.revents == POLLOUT) return port;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  throw std::runtime_error("the kernel has found no virtio-serial port");
}

}  // namespace

Descriptor boot() {
  load_modules();
  // `mmap` keeps nothing that the host could change, and lets programs such as SQLite map files.
  mount_share("live", "/host", "mmap");
  must(chdir("/host"), "enter the share");
  must(mount(".", "/", nullptr, MS_MOVE, nullptr), "make the share the root");
  must(chroot("."), "make the share the root");
  mount_share("cached", cached_share, "loose");
  mount_new("devtmpfs", "/dev");
  mount_new("devpts", "/dev/pts", "ptmxmode=666");
  mount_new("proc", "/proc");
  mount_new("sysfs", "/sys");
  mount_new("cgroup2", "/sys/fs/cgroup");
  const rlimit descriptors{65536, 1 << 20};
  setrlimit(RLIMIT_NOFILE, &descriptors);
  return open_link();
}

}  // namespace postern::guest
