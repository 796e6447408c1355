// What /proc says about processes. A process may end at any moment, and then reads as absent.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "proxy/identity/process_info.hpp"

namespace postern {

// Empty if it is not a link that can be read.
std::string read_link(const std::string& path);

// A path as a process sees it whose root, by chroot(2), is `root`.
std::string without_root(std::string path, const std::string& root);

std::vector<int> list_processes();

// For each of these socket inodes, the processes that hold it.
std::map<std::uint32_t, std::set<int>> find_holders(const std::vector<int>& processes,
                                                    const std::set<std::uint32_t>& inodes);

// The running image and its ancestors, as the process's own root shows them, and its container.
std::optional<ProcessInfo> describe_process(int pid);
View view_of(int pid);

// The short id of the container that has this cgroup, or nothing.
std::string container_in(std::string_view cgroup);

// Whether any process is in sight but this one and its parent.
bool sees_other_processes();

}  // namespace postern
