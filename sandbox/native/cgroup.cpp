#include "sandbox/native/cgroup.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "sandbox/native/paths.hpp"
#include "sandbox/program.hpp"

namespace postern::confine {
namespace {

constexpr std::uint64_t cpu_period = 100'000;  // Microseconds, and the kernel's default.
constexpr std::string_view cgroup_prefix = "postern-sandbox-";

struct Limit {
  std::string controller;
  std::uint64_t value;  // For CPU, the time in each period.
};

std::vector<Limit> each_of(const ResourceLimits& limits) {
  std::vector<Limit> all;
  if (limits.memory) all.push_back({"memory", *limits.memory});
  if (limits.pids) all.push_back({"pids", *limits.pids});
  if (limits.cpus)
    all.push_back({"cpu", static_cast<std::uint64_t>(std::llround(*limits.cpus * cpu_period))});
  return all;
}

// Where a process is, in the hierarchy that has one controller.
struct Membership {
  fs::path top;
  fs::path folder;
  bool is_v2 = false;

  const char* limit_file(std::string_view controller) const {
    if (controller == "pids") return "pids.max";
    if (controller == "cpu") return is_v2 ? "cpu.max" : "cpu.cfs_quota_us";
    return is_v2 ? "memory.max" : "memory.limit_in_bytes";
  }
};

std::optional<Membership> membership_of(pid_t process, std::string_view controller) {
  const std::string groups = read_whole(fmt::format("/proc/{}/cgroup", process)).value_or("");
  std::optional<fs::path> path;
  bool is_v2 = true;
  for (const auto line : split(groups, '\n')) {
    const auto [controllers, name] = cut(cut(line, ':').second, ':');
    if (list_has(controllers, controller) || (is_v2 && line.starts_with("0::"))) {
      path = name;
      is_v2 = controllers.empty();
    }
  }
  const std::string mounts = read_whole("/proc/self/mountinfo").value_or("");
  std::optional<Membership> found;
  for (const auto line : split(mounts, '\n')) {
    const auto words = split(line, ' ');
    if (!path || words.size() < 10 || !words[4].starts_with("/sys/fs/cgroup")) continue;
    const std::string_view type = words[words.size() - 3];
    if ((is_v2 ? type == "cgroup2" : type == "cgroup" && list_has(words.back(), controller)) &&
        is_within(*path, words[3])) {
      const fs::path below = path->lexically_relative(words[3]);
      found = {words[4], below == "." ? fs::path(words[4]) : words[4] / below, is_v2};
    }
  }
  return found;
}

bool set_value(const fs::path& file, std::string_view text) {
  const Descriptor opened(open(file.c_str(), O_WRONLY | O_CLOEXEC));
  return opened && write_all(opened.get(), text);
}

bool is_in_force(const Limit& limit, pid_t process) {
  const auto place = membership_of(process, limit.controller);
  if (!place) return false;
  for (fs::path folder = place->folder; is_within(folder, place->top);
       folder = folder.parent_path()) {
    std::istringstream text(read_whole(folder / place->limit_file(limit.controller)).value_or(""));
    std::int64_t value = -1;
    std::uint64_t period = cpu_period;
    if (text >> value && value >= 0 && (!(text >> period) || period == cpu_period) &&
        static_cast<std::uint64_t>(value) <= limit.value)
      return true;
  }
  return false;
}

bool are_in_force(const ResourceLimits& limits, pid_t process) {
  return std::ranges::all_of(each_of(limits),
                             [&](const Limit& one) { return is_in_force(one, process); });
}

// systemd owns the tree, and can also move a process from a login session, which its user cannot.
bool ask_systemd_for_scope(const ResourceLimits& limits, pid_t process) {
  if (access("/run/systemd/system", F_OK) != 0) return false;
  std::vector<std::string> properties;
  const auto add = [&](const char* name, std::uint64_t value) {
    properties.insert(properties.end(), {name, "t", std::to_string(value)});
  };
  if (limits.memory) add("MemoryMax", *limits.memory);
  if (limits.memory) add("MemorySwapMax", 0);
  if (limits.pids) add("TasksMax", *limits.pids);
  if (limits.cpus) add("CPUQuotaPerSecUSec", each_of(limits).back().value * 10);
  std::vector<std::string> words{
      "busctl", geteuid() == 0 ? "--system" : "--user", "call", "org.freedesktop.systemd1",
      "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager", "StartTransientUnit",
      "ssa(sv)a(sa(sv))", fmt::format("{}{}.scope", cgroup_prefix, process), "fail",
      std::to_string(properties.size() / 3 + 3), "PIDs", "au", "1", std::to_string(process),
      "CollectMode", "s", "inactive-or-failed",
      // A delegated scope is not stopped as a whole when one of its processes runs out of memory.
      "Delegate", "b", "true"};
  words.insert(words.end(), properties.begin(), properties.end());
  words.emplace_back("0");
  const auto result = run_program(std::move(words));
  if (!result || !result->succeeded) return false;
  // The call only queues the work.
  for (int tries = 0; tries < 1000 && !are_in_force(limits, process); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  return true;
}

// In version 2, only a group without processes hands controllers down. So the parent is the nearest
// one that does, or can be made to.
std::optional<fs::path> parent_for(const Membership& place, const std::vector<Limit>& limits) {
  if (!place.is_v2) return place.folder;
  std::string wanted;
  for (const Limit& limit : limits) {
    if (const auto own = membership_of(getpid(), limit.controller); own && own->is_v2)
      wanted += "+" + limit.controller + " ";
  }
  for (fs::path folder = place.folder; is_within(folder, place.top);
       folder = folder.parent_path()) {
    const bool is_root = access((folder / "cgroup.type").c_str(), F_OK) != 0;
    if ((is_root || read_whole(folder / "cgroup.procs") == "") &&
        set_value(folder / "cgroup.subtree_control", wanted))
      return folder;
  }
  return std::nullopt;
}

}  // namespace

Cgroup::Cgroup(const ResourceLimits& given, pid_t first_process) {
  if (!given.needs_cgroup()) return;
  const ResourceLimits limits = with_own_processes(given, 1);
  if (!ask_systemd_for_scope(limits, first_process)) make_by_hand(limits, first_process);
  require_limits_in_force(limits, first_process);
}

Cgroup::~Cgroup() {
  for (const Made& one : made_) rmdir(one.folder.c_str());
}

// Whatever fails here is found by the check that follows.
void Cgroup::make_by_hand(const ResourceLimits& limits, pid_t process) {
  const auto all = each_of(limits);
  for (const Limit& limit : all) {
    const auto place = membership_of(getpid(), limit.controller);
    const auto parent = place ? parent_for(*place, all) : std::nullopt;
    const auto folder = parent ? make_in(*parent) : std::nullopt;
    if (!folder) continue;
    const std::string value = std::to_string(limit.value);
    set_value(*folder / place->limit_file(limit.controller), value);
    // Swap would let it use more.
    if (limit.controller == "memory" && place->is_v2) set_value(*folder / "memory.swap.max", "0");
    if (limit.controller == "memory" && !place->is_v2)
      set_value(*folder / "memory.memsw.limit_in_bytes", value);
    set_value(*folder / "cgroup.procs", std::to_string(process));
  }
}

std::optional<fs::path> Cgroup::make_in(const fs::path& parent) {
  const auto lock = [](const fs::path& folder, int flags) {
    Descriptor opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    return flock(opened.get(), LOCK_EX | flags) == 0 ? std::move(opened) : Descriptor();
  };
  for (const Made& one : made_) {
    if (one.folder.parent_path() == parent) return one.folder;
  }
  const Descriptor turn = lock(parent, 0);
  for (const fs::path& left : matching(parent, std::string(cgroup_prefix) + "??????")) {
    if (lock(left, LOCK_NB)) rmdir(left.c_str());
  }
  std::string folder = parent / (std::string(cgroup_prefix) + "XXXXXX");
  if (mkdtemp(folder.data()) == nullptr) return std::nullopt;
  return made_.emplace_back(folder, lock(folder, LOCK_NB)).folder;
}

void require_limits_in_force(const ResourceLimits& limits, pid_t process) {
  for (const Limit& limit : each_of(limits)) {
    if (is_in_force(limit, process)) continue;
    throw std::runtime_error(fmt::format(
        "this host does not let you limit {}, so nothing was run. It takes the cgroup controller "
        "'{}': {}",
        limit.controller == "pids"  ? "processes"
        : limit.controller == "cpu" ? "CPU"
                                    : "memory",
        limit.controller, how_to_enable_limits));
  }
}

ResourceLimits with_own_processes(ResourceLimits limits, unsigned count) {
  if (limits.pids) *limits.pids += count;
  return limits;
}

}  // namespace postern::confine
