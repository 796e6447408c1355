#include "sandbox/native/steps.hpp"

#include <array>
#include <csignal>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/process.hpp"
#include "base/text.hpp"
#include "sandbox/native/landlock.hpp"
#include "sandbox/native/loopback.hpp"
#include "sandbox/native/mounts.hpp"
#include "sandbox/native/socket_maker.hpp"
#include "sandbox/native/system_calls.hpp"

namespace postern::confine {
namespace {

void close_inherited_except(int kept) {
  if (kept > STDERR_FILENO + 1)
    must(close_range(STDERR_FILENO + 1, kept - 1, 0), "close descriptors");
  must(close_range(kept + 1, ~0U, 0), "close descriptors");
}

void limit_each_process(const ResourceLimits& limits) {
  for (const auto& [resource, most] : limits.per_process) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max = std::min<rlim_t>(limit.rlim_max, most);
    must(setrlimit(resource, &limit), "set a resource limit");
  }
}

void take_terminal() {
  const auto usual = std::signal(SIGTTOU, SIG_IGN);
  must(tcsetpgrp(STDIN_FILENO, getpid()), "take the terminal");
  std::signal(SIGTTOU, usual);
}

[[noreturn]] void execute_command(const Plan& plan) {
  std::vector<std::string> words = plan.launcher;
  words.insert(words.end(), plan.words.begin() + (words.empty() ? 0 : 1), plan.words.end());
  std::vector<std::string> variables;
  variables.reserve(plan.environment.size());
  for (const auto& [name, value] : plan.environment)
    variables.push_back(fmt::format("{}={}", name, value));
  execvpe(plan.program.c_str(), pointers_to(words).data(), pointers_to(variables).data());
  const int error = errno;
  if (error == ENOENT && !plan.program.has_parent_path()) {
    fmt::print(stderr, "postern: {}: command not found in the image\n", printable(words.front()));
    _exit(not_found);
  }
  fmt::print(stderr, "postern: cannot start {}: {}; it and its interpreter need {}\n",
             printable(plan.program.native()), std::generic_category().message(error),
             plan.view.programs ? "a place in process.allow_exec"
                                : "the system's libraries to be readable");
  _exit(error == ENOENT ? not_found : cannot_execute);
}

// The command is the only one whose status matters, but every orphan is this process's to collect.
void collect_children(pid_t command, const Channel& postern) {
  int status = 0;
  while (const pid_t child =
             must(waitpid(-1, &status, WUNTRACED | WNOHANG), "wait for the command")) {
    if (child != command) continue;
    postern.send(Word::status, std::to_string(status));
    if (!WIFSTOPPED(status)) _exit(0);
  }
}

[[noreturn]] void watch_over(pid_t command, const Channel& postern, const Channel& requests) {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) let_go_of(stream);
  sigset_t child_signal;
  sigemptyset(&child_signal);
  sigaddset(&child_signal, SIGCHLD);
  sigprocmask(SIG_BLOCK, &child_signal, nullptr);
  const Descriptor children =
      must_open(signalfd(-1, &child_signal, SFD_NONBLOCK), "wait for the command");
  std::array<pollfd, 2> events{{{children.get(), POLLIN, 0}, {requests.descriptor(), POLLIN, 0}}};
  while (true) {
    signalfd_siginfo pending{};
    std::ignore = read(children.get(), &pending, sizeof pending);
    collect_children(command, postern);
    poll(events.data(), events.size(), -1);
    if (events[1].revents != 0 && !make_requested_socket(requests)) events[1].fd = -1;
  }
}

// Gives the end on which postern asks for more of them.
Channel send_sockets(const Channel& postern) {
  auto sockets = set_up_loopback();
  auto [outer, inner] = Channel::make_pair();
  sockets.push_back(std::move(outer).release());
  postern.send(Word::sockets, "", sockets);
  return std::move(inner);
}

[[noreturn]] void take_steps(const Plan& plan, const AddFiles& add_files, const Channel& postern) {
  // 1. Die with postern. The kernel then kills all else in this PID namespace.
  must(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie the sandbox to postern");
  for (int stream = 0; plan.streams && stream <= STDERR_FILENO; ++stream)
    must(dup2(plan.streams->at(stream), stream), "give the command its streams");
  close_inherited_except(postern.descriptor());
  postern.expect(Word::mapped);

  // 2. This process is a copy of postern, with its environment. Nothing inside may look into it.
  must(prctl(PR_SET_DUMPABLE, 0), "shield the sandbox's first process");

  // 3. Leave the host's network, mounts and IPC. The proxy gets the only sockets that lead
  // anywhere.
  must(unshare(CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWIPC), "make namespaces");
  const Channel requests = send_sockets(postern);

  // 4. Move into a root in which only what was granted can be changed.
  const mode_t users_mask = umask(022);
  build_root(plan.view);
  add_files(postern.expect(Word::trust).text);
  enter_root(plan.view);
  umask(users_mask);

  // 5. The command gets a process group of its own, since kill(0) reaches across PID namespaces.
  if (const pid_t command = must(fork(), "start the command's process"))
    watch_over(command, postern, requests);
  must(setpgid(0, 0), "make a process group");
  if (plan.takes_terminal) take_terminal();

  // 6. Give up for good: capabilities, the files that were not granted, and dangerous calls.
  drop_privileges(plan.account);
  if (plan.landlock_abi > 0) apply_landlock(plan.view, plan.landlock_abi);
  filter_system_calls(plan.calls);

  // 7. Start, once the proxy is serving. The channel closes with that.
  const std::array mounts{
      must_open(open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC), "open the mount namespace")};
  postern.send(Word::ready, "", mounts);
  postern.expect(Word::go);
  limit_each_process(plan.limits);
  execute_command(plan);
}

}  // namespace

FirstProcess start_first_process(const Plan& plan, const AddFiles& add_files) {
  // Inherited as ignored, it would leave no status to wait for.
  std::signal(SIGCHLD, SIG_DFL);
  auto [outer, inner] = Channel::make_pair();
  const pid_t process = must(syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0),
                             "make a user namespace");
  if (process == 0) {
    try {
      take_steps(plan, add_files, inner);
    } catch (const std::exception& error) {
      inner.send(Word::failed, error.what());
    }
    _exit(own_failure);
  }
  map_account(process, plan.account);
  outer.send(Word::mapped);
  return {process, std::move(outer)};
}

void let_go_of(int stream) {
  must(dup2(must_open(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null").get(), stream),
       "close a stream");
}

}  // namespace postern::confine
