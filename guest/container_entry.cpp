#include "guest/container_entry.hpp"

#include <fmt/core.h>
#include <grp.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/process.hpp"
#include "guest/image.hpp"
#include "guest/image_view.hpp"
#include "guest/terminal.hpp"
#include "sandbox/native/own_files.hpp"
#include "sandbox/native/steps.hpp"

namespace postern::guest {
namespace {

using namespace confine;

Channel connect_to(const fs::path& path) {
  constexpr std::string_view action = "reach postern, whose own kernel the engine must run on, at";
  sockaddr_un address{AF_UNIX};
  path.native().copy(address.sun_path, sizeof address.sun_path - 1);
  Channel channel(must(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), action, path));
  must(connect(channel.descriptor(), reinterpret_cast<sockaddr*>(&address), sizeof address), action,
       path);
  return channel;
}

// The engine follows links, perhaps as root, and another sandbox could have made one meanwhile.
void check_mounts(const GuestPlan& guest) {
  for (const MountedFile& file : guest.mounted) {
    struct stat status{};
    if (stat(file.path.c_str(), &status) != 0 || status.st_dev != file.device ||
        status.st_ino != file.inode)
      throw std::runtime_error("the engine has mounted another file than the one that was granted");
  }
}

void keep_only_capabilities(std::uint32_t mask) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  const std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{{{mask, mask, 0}}};
  must(syscall(SYS_capset, &header, sets.data()), "give up capabilities");
}

// A user namespace belongs to whoever makes it. With CAP_SYS_ADMIN, that works even where the host
// keeps them from ordinary users.
void become_user(const GuestPlan& guest) {
  constexpr std::string_view action = "become the user who started the container";
  must(prctl(PR_SET_KEEPCAPS, 1), action);
  must(setgroups(guest.groups.size(), guest.groups.data()), action);
  must(setresgid(guest.group, guest.group, guest.group), action);
  must(setresuid(guest.user, guest.user, guest.user), action);
  keep_only_capabilities(1U << CAP_SYS_ADMIN);
  must(prctl(PR_SET_DUMPABLE, 1), action);
}

// Gives the sandbox's first process.
pid_t start_sandbox(const fs::path& folder, const Channel& postern) {
  auto guest = decode<GuestPlan>(read_whole(folder / guest_file::plan).value_or(""));
  Plan& plan = guest.plan;
  const Note streams = postern.expect(Word::streams);
  for (int stream = 0; stream <= STDERR_FILENO; ++stream)
    must(dup2(streams.descriptors.at(stream).get(), stream), "take postern's streams");
  check_mounts(guest);

  // Under a rootless engine, the container's root is the user already.
  struct stat own{};
  must(stat(folder.c_str(), &own), "examine", folder);
  // The image's links and globs must find nothing of the host's, which is not yet covered.
  const fs::path volumes = folder.parent_path();
  must(mount("none", volumes.c_str(), "tmpfs", MS_RDONLY, nullptr), "cover", volumes);
  adopt_environment(plan);
  prepare_image(plan, plan.account.is_other_user ? plan.account.user : own.st_uid);
  if (own.st_uid != 0) become_user(guest);

  const auto warnings = add_image_to_view(plan);
  complete_system_files(plan.system_files);
  must(umount(volumes.c_str()), "uncover", volumes);
  Descriptor terminal = guest.terminal ? open_terminal(guest) : Descriptor();
  auto [process, channel] = start_first_process(plan, [&](std::string_view /*note*/) {
    add_own_files(plan, decode<TrustFiles>(read_whole(folder / guest_file::trust).value_or("")));
  });
  keep_only_capabilities(0);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) let_go_of(stream);
  std::vector<Descriptor> handed;
  handed.push_back(std::move(channel).release());
  if (terminal) handed.push_back(std::move(terminal));
  postern.send(Word::channel, encode(warnings), handed);
  return process;
}

}  // namespace

int run_container(const fs::path& folder) {
  std::optional<Channel> postern;
  try {
    postern = connect_to(folder / guest_file::socket);
    const Descriptor sandbox =
        must_open(syscall(SYS_pidfd_open, start_sandbox(folder, *postern), 0), "watch the sandbox");
    std::array<pollfd, 2> events{{{postern->descriptor(), POLLIN, 0}, {sandbox.get(), POLLIN, 0}}};
    poll(events.data(), events.size(), -1);
    return 0;
  } catch (const std::exception& error) {
    if (postern) postern->send(Word::failed, error.what());
    if (!postern) fmt::print(stderr, "{}\n", error.what());
    return own_failure;
  }
}

}  // namespace postern::guest
