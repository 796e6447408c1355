#include "sandbox/container/container.hpp"

#include <csignal>
#include <random>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/text.hpp"
#include "sandbox/guest/relayed_job.hpp"
#include "sandbox/native/cgroup.hpp"

namespace postern::confine {
namespace {

constexpr std::size_t max_guest_warnings = 20;

// By way of a descriptor, since a socket's path has at most 107 bytes.
Descriptor listen_in(const fs::path& folder) {
  constexpr std::string_view action = "listen for the container in";
  const Descriptor place = must_open(open(folder.c_str(), O_PATH | O_CLOEXEC), action, folder);
  sockaddr_un address{AF_UNIX};
  fmt::format_to(address.sun_path, "/proc/self/fd/{}/{}", place.get(), guest_file::socket);
  Descriptor listener =
      must_open(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), action, folder);
  must(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), action, folder);
  must(listen(listener.get(), 1), action, folder);
  return listener;
}

std::vector<gid_t> own_groups() {
  std::vector<gid_t> groups(getgroups(0, nullptr));
  groups.resize(must(getgroups(static_cast<int>(groups.size()), groups.data()), "list the groups"));
  return groups;
}

}  // namespace

Container::Container(const SandboxSettings& settings, const Plan& plan, const fs::path& run_folder)
    : plan_(plan), folder_(run_folder / "guest") {
  must(mkdir(folder_.c_str(), 0700), "make", folder_);
  const Descriptor listener = listen_in(folder_);
  start_engine(settings, run_folder);
  await_guest(listener);
  require_limits_in_force(with_own_processes(plan.limits, own_processes_in_container),
                          control_->first_process());
}

Container::~Container() { control_->end(); }

void Container::start_engine(const SandboxSettings& settings, const fs::path& run_folder) {
  // The image has no say in what is under /dev, and cannot guess this name.
  std::random_device random;
  const fs::path inside = fmt::format("/dev/postern-{:08x}{:08x}", random(), random());
  GuestPlan guest{.plan = plan_,
                  .terminal = plan_terminal(),
                  .user = geteuid(),
                  .group = getegid(),
                  .groups = own_groups()};
  auto volumes = plan_volumes(guest, inside);
  volumes.push_back({folder_, inside / "own"});
  write_new_file(folder_ / guest_file::program, guest_program(), 0755);
  write_new_file(folder_ / guest_file::plan, encode(guest), 0600);
  engine_.emplace(settings, volumes,
                  std::vector<std::string>{inside / "own" / guest_file::program, inside / "own"},
                  run_folder / "engine.log");
}

void Container::await_guest(const Descriptor& listener) {
  std::array<pollfd, 2> events{{{listener.get(), POLLIN, 0}, {engine_->descriptor(), POLLIN, 0}}};
  poll(events.data(), events.size(), -1);
  if (events[0].revents == 0) throw std::runtime_error(engine_->failure());
  guest_.emplace(
      must(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept the container"));
  guest_->send(
      Word::streams, "",
      std::array{duplicate(STDIN_FILENO), duplicate(STDOUT_FILENO), duplicate(STDERR_FILENO)});
  Note note = guest_->expect(Word::channel);
  if (note.descriptors.empty())
    throw std::runtime_error("the container's descriptors did not arrive");
  const auto warnings = decode<std::vector<std::string>>(note.text);
  for (const std::string& warning :
       std::span(warnings).first(std::min(warnings.size(), max_guest_warnings)))
    fmt::print(stderr, "postern: warning: in the image, {:.400}\n", printable(warning));
  if (note.descriptors.size() > 1) terminal_ = std::move(note.descriptors[1]);
  control_.emplace(Channel(note.descriptors.front().release()));
}

void Container::trust(std::string_view ca_pem) {
  write_new_file(folder_ / guest_file::trust, encode(trust_files_for(plan_, ca_pem)), 0600);
  Backend::trust("");
}

int Container::run(const FileGuard& guard, const std::function<void()>& when_ready) {
  const pid_t command = control_->await_command(guard);
  when_ready();
  RelayedJob job(
      {[&](CaughtSignal signal) { kill(signal.is_for_group ? -command : command, signal.number); },
       [&](const winsize& size) { ioctl(terminal_.get(), TIOCSWINSZ, &size); }},
      terminal_ ? duplicate(terminal_.get()) : Descriptor());
  control_->channel().send(Word::go);
  let_go_of(STDIN_FILENO);
  let_go_of(STDOUT_FILENO);
  const int status = control_->follow(job, control_->channel(), guard);
  control_->end();
  job.finish();
  return status;
}

}  // namespace postern::confine
