#include "sandbox/native/sandbox.hpp"

#include <fstream>

#include <sys/wait.h>

#include "sandbox/native/own_files.hpp"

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

Control start_natively(const Plan& plan) {
  const auto add_files = [&](std::string_view ca_pem) {
    add_own_files(plan, trust_files_for(plan, ca_pem));
  };
  try {
    return Control(start_first_process(plan, add_files).channel);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(error.what() + how_to_enable_namespaces());
  }
}

}  // namespace

// The first process waits for the CA before it makes the command's, so the limits hold for that.
Sandbox::Sandbox(const Plan& plan)
    : control_(start_natively(plan)), cgroup_(plan.limits, control_.first_process()) {}

Sandbox::~Sandbox() {
  control_.end();
  waitpid(control_.first_process(), nullptr, 0);
}

int Sandbox::run(const FileGuard& guard, const std::function<void()>& when_ready) {
  const pid_t command = control_.await_command(guard);
  when_ready();
  LocalJob job(command);
  control_.channel().send(Word::go);
  let_go_of(STDIN_FILENO);
  let_go_of(STDOUT_FILENO);
  return control_.follow(job, control_.channel(), guard);
}

}  // namespace postern::confine
