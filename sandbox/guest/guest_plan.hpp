// What postern tells its guest program, which guest/ has, at the start of a container or a machine.
#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include "sandbox/guest/encoding.hpp"
#include "sandbox/native/trust_stores.hpp"

namespace postern {

// The program itself: one static executable.
std::string_view guest_program();

inline auto fields_of(Variable& variable) { return std::tie(variable.name, variable.value); }
inline auto fields_of(ResourceLimits& limits) {
  return std::tie(limits.memory, limits.pids, limits.cpus, limits.per_process);
}

}  // namespace postern

namespace postern::confine {

// The user's terminal cannot control a process of another session, so the guest makes one like it.
struct TerminalPlan {
  termios modes{};
  winsize size{};
  bool has_errors = false;  // Standard error goes to it too.
};

struct MountedFile {
  fs::path path;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
};

struct GuestPlan {
  Plan plan;
  std::optional<TerminalPlan> terminal;
  std::string host_name;
  // For a container: who started it, and what the engine was asked to mount.
  uid_t user = 0;
  gid_t group = 0;
  std::vector<gid_t> groups;
  std::vector<MountedFile> mounted;
};

// The names in the folder that a guest is given.
namespace guest_file {
constexpr std::string_view program = "postern-guest", plan = "plan", trust = "trust",
                           socket = "socket";
}  // namespace guest_file

// Where QEMU's sandbox has that folder, and the guest its cached view of the system's files.
constexpr std::string_view machine_folder = "/run/postern-vm";
constexpr std::string_view cached_share = "/run/postern-vm/cached";

inline auto fields_of(GrantedPath& place) {
  return std::tie(place.kind, place.access, place.source, place.maps_code, place.is_optional);
}
inline auto fields_of(View& view) {
  return std::tie(view.places, view.links, view.programs, view.working_folder);
}
inline auto fields_of(ImageGrants& image) {
  return std::tie(image.is_whole, image.read, image.write, image.allow_exec);
}
// Without what only the host uses.
inline auto fields_of(Plan& plan) {
  return std::tie(plan.program, plan.words, plan.wasi_folders, plan.launcher, plan.environment,
                  plan.account, plan.view, plan.image, plan.limits, plan.landlock_abi,
                  plan.needs_landlock, plan.calls, plan.system_files, plan.own_files,
                  plan.nss_database);
}
inline auto fields_of(MountedFile& file) { return std::tie(file.path, file.device, file.inode); }
inline auto fields_of(GuestPlan& guest) {
  return std::tie(guest.plan, guest.terminal, guest.host_name, guest.user, guest.group,
                  guest.groups, guest.mounted);
}
inline auto fields_of(TrustFiles& files) { return std::tie(files.own, files.nss); }

}  // namespace postern::confine
