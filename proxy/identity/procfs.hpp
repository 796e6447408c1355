// What /proc says about processes. A process may end at any moment, and then reads as absent.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "proxy/identity/process_info.hpp"

namespace postern {

// Empty if it is not a link that can be read.
std::string read_link(const std::string& path);

// A path as a process sees it whose root, by chroot(2), is `root`.
std::string without_root(std::string path, const std::string& root);

std::vector<int> list_processes();

// The inodes of those that it holds.
std::vector<std::uint32_t> sockets_of(int pid);
// Of all its threads.
std::optional<std::chrono::nanoseconds> cpu_time_of(int pid);

// The running image and its ancestors, as the process's own root shows them, and its container.
std::optional<ProcessInfo> describe_process(int pid);
View view_of(int pid);

// The short id of the container that has this cgroup, or nothing.
std::string container_in(std::string_view cgroup);

// Whether any process is in sight but this one and its parent.
bool sees_other_processes();

}  // namespace postern
