// The eBPF hook in bpf/, loaded and attached to a cgroup. Nothing is pinned, so the kernel removes
// it all when postern ends, however it ends.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

#include "base/descriptor.hpp"

struct bpf_link;
struct bpf_object;
struct ring_buffer;

namespace postern {

bool is_cgroup2(const std::filesystem::path& path);
// Where cgroup version 2 is mounted. Throws std::runtime_error.
std::filesystem::path cgroup_root();
// Whether that root is only the cgroup of postern's own container, with no workload below it.
bool is_own_container(const std::filesystem::path& root);

class Hook {
 public:
  using OnReport = std::function<void(std::string_view report)>;

  // Throws std::runtime_error, with the cause and the fix.
  Hook(const std::filesystem::path& cgroup, OnReport on_report);
  Hook(const Hook&) = delete;
  Hook& operator=(const Hook&) = delete;

  // Passes on the reports that are waiting, up to a bound, without a system call. One thread at a
  // time.
  void read_reports();
  // Readable while reports are waiting, though it wakes a poll only when there are many.
  int descriptor() const { return ring_descriptor_; }
  bool cgroup_exists() const;

 private:
  OnReport on_report_;
  std::size_t reads_left_ = 0;
  Descriptor cgroup_;
  std::unique_ptr<bpf_object, void (*)(bpf_object*)> object_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
  std::unique_ptr<bpf_link, int (*)(bpf_link*)> link_;
  int ring_descriptor_ = -1;
};

}  // namespace postern
