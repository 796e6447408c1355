#include "sandbox/native/sandbox.hpp"

#include <array>
#include <csignal>
#include <fstream>

#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "sandbox/native/job.hpp"

namespace postern::confine {
namespace {

bool setting_is(const char* name, int value) {
  int found = -1;
  std::ifstream(fs::path("/proc/sys") / name) >> found;
  return found == value;
}

// Ubuntu lets the namespace be made and then refuses what is done in it, so any step may fail.
std::string how_to_enable_namespaces() {
  if (setting_is("user/max_user_namespaces", 0))
    return "; user namespaces are off: sudo sysctl user.max_user_namespaces=10000";
  if (setting_is("kernel/unprivileged_userns_clone", 0))
    return "; user namespaces are off: sudo sysctl kernel.unprivileged_userns_clone=1";
  if (setting_is("kernel/apparmor_restrict_unprivileged_userns", 1))
    return "; AppArmor restricts user namespaces here: install the profile deploy/apparmor/postern";
  return "; a sandbox needs user namespaces and an unmasked /proc, which a container or another "
         "sandbox may withhold";
}

template <class Step>
auto with_advice(const Step& step) {
  try {
    return step();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(error.what() + how_to_enable_namespaces());
  }
}

pid_t start(const Plan& plan, std::pair<Channel, Channel>& ends) {
  // Inherited as ignored, it would leave no status to wait for.
  std::signal(SIGCHLD, SIG_DFL);
  const Channel inner = std::move(ends.second);
  const pid_t process = must(syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0),
                             "make a user namespace");
  if (process == 0) become_sandbox(plan, inner);
  map_account(process, plan.account);
  ends.first.send(Word::mapped);
  return process;
}

}  // namespace

Sandbox::Sandbox(const Plan& plan) : Sandbox(plan, Channel::make_pair()) {}

Sandbox::Sandbox(const Plan& plan, std::pair<Channel, Channel> ends)
    : first_process_(with_advice([&] { return start(plan, ends); })),
      channel_(std::move(ends.first)),
      signals_(catch_signals()) {}

Sandbox::~Sandbox() {
  end();
  waitpid(first_process_, nullptr, 0);
}

std::vector<Descriptor> Sandbox::take_sockets() {
  return with_advice([&] { return channel_.expect(Word::sockets).descriptors; });
}

void Sandbox::trust(std::string_view ca_pem) { channel_.send(Word::trust, ca_pem); }

void Sandbox::end() const { kill(first_process_, SIGKILL); }

int Sandbox::run(const FileGuard& guard, const std::function<void()>& when_ready) {
  Note ready = channel_.expect(Word::ready);
  guard.start(std::move(ready.descriptors.at(0)), first_process_);
  when_ready();
  Job job(ready.sender);
  channel_.send(Word::go);
  let_go_of(STDIN_FILENO);
  let_go_of(STDOUT_FILENO);
  while (true) {
    std::array<pollfd, 3> events{{{signals_.get(), POLLIN, 0},
                                  {channel_.descriptor(), POLLIN, 0},
                                  {guard.descriptor(), 0, 0}}};
    poll(events.data(), events.size(), -1);
    if (events[2].revents != 0) kill(first_process_, SIGKILL);
    if (events[0].revents != 0) job.pass_on_signal(signals_);
    if (events[1].revents == 0) continue;
    const auto note = channel_.receive();
    if (!note) return W_EXITCODE(0, SIGKILL);
    const int status = std::stoi(note->text);
    if (!WIFSTOPPED(status)) return status;
    job.follow_stop(WSTOPSIG(status));
  }
}

}  // namespace postern::confine
