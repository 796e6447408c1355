#include <algorithm>
#include <csignal>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "base/text.hpp"
#include "certs/pem.hpp"
#include "cli/command.hpp"
#include "cli/run/backend.hpp"
#include "cli/run/logins.hpp"
#include "cli/run/logs.hpp"
#include "cli/run/summary.hpp"
#include "cli/run/taints.hpp"
#include "cli/run/uncaught.hpp"
#include "cli/sandbox_name.hpp"
#include "config/read_confinement.hpp"
#include "proxy/control/description.hpp"
#include "proxy/ports/forwarder.hpp"
#include "proxy/server/server.hpp"
#include "sandbox/native/git_folder.hpp"
#include "sandbox/native/installation.hpp"
#include "sandbox/native/job.hpp"
#include "sandbox/native/loopback.hpp"
#include "sandbox/native/socket_maker.hpp"
#include "sandbox/plan/hints.hpp"
#include "sandbox/plan/plan.hpp"
#include "sandbox/project/home.hpp"
#include "sandbox/project/run_index.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

void say(std::string_view message) { fmt::print(stderr, "postern: {}\n", printable(message)); }

// A closed stream's number would go to a descriptor of postern's, and from there to the command.
void fill_closed_streams() {
  while (true) {
    const int filler = confine::must(open("/dev/null", O_RDWR), "open /dev/null");
    if (filler <= STDERR_FILENO) continue;
    close(filler);
    return;
  }
}

std::optional<Containment> containment_of(const Arguments& arguments) {
  const auto word = arguments.one("--containment");
  if (!word) return std::nullopt;
  if (iequals(*word, "scoped")) return Containment::scoped;
  if (iequals(*word, "sealed")) return Containment::sealed;
  throw std::runtime_error(fmt::format("--containment is scoped or sealed, not '{:.60}'", *word));
}

// As flags, these outlast a reload.
Flags flags_for(const Arguments& arguments, const Project& project) {
  Flags flags = arguments.flags;
  if (!arguments.has("--config") && project.is_set_up())
    flags["--config"] = {project.config_file()};
  if (arguments.has("--no-checkpoint")) flags["--checkpoint"] = {"false"};
  Diagnostics told_later;
  const Settings settings = load_settings(flags, told_later);
  if (settings.audit_log == "-") flags["--audit-log"] = {new_audit_log(settings.state_dir)};
  if (settings.workers == 0) flags["--workers"] = {"1"};
  flags["--identity"] = {"proc"};
  flags["--project"] = {project.shared_folder()};
  return flags;
}

std::shared_ptr<const Snapshot> load(const Flags& flags) {
  Diagnostics diagnostics;
  auto snapshot = load_snapshot(flags, diagnostics);
  for (const auto& line : lines_to_show(diagnostics, flags)) fmt::print(stderr, "{}\n", line);
  if (!snapshot) throw std::runtime_error("nothing was run");
  if (!snapshot->settings.workloads.empty())
    throw std::runtime_error(
        "a sandbox is one workload, so its configuration cannot have 'workloads'");
  return snapshot;
}

// A run has its number only once it is recorded, and none if that has failed.
std::shared_ptr<const Snapshot> of_run(const Snapshot& snapshot, std::int64_t number) {
  auto numbered = std::make_shared<Snapshot>(snapshot);
  if (number > 0) numbered->settings.run = std::to_string(number);
  return numbered;
}

// Held until postern ends.
Descriptor take_name(const fs::path& control_dir) {
  if (control_dir.empty()) return Descriptor();
  make_private_folder(control_dir);
  Descriptor lock =
      confine::must_open(open(control_dir.c_str(), O_RDONLY | O_CLOEXEC), "open", control_dir);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0)
    throw std::runtime_error(
        fmt::format("a sandbox named '{}' is running already", control_dir.filename().string()));
  return lock;
}

// Gives what commits the reload.
std::function<void()> prepare_reload(const Snapshot& next, const confine::Plan& plan,
                                     PortForwarder& ports) {
  if (plan.allows_tracing && !allows_tracing(next))
    throw std::runtime_error(
        "this sandbox lets its processes trace each other, so sha256 and allow_exec cannot hold in "
        "it: start it again");
  return ports.prepare(next);
}

// Gives the command's wait status, and the ports that were used and not forwarded.
int serve_sandbox(const std::shared_ptr<const Snapshot>& snapshot, const confine::Plan& plan,
                  const confine::FileGuard& guard, const fs::path& control_dir,
                  const fs::path& proxy_log, confine::SeenPorts& seen) {
  const auto sandbox = start_backend(sandbox_settings(snapshot->settings), plan);
  auto sockets = sandbox->take_sockets();
  Server server(snapshot, SandboxHosting{{sockets[confine::socket_table].get(),
                                          sockets[confine::conntrack].get()},
                                         control_dir});
  sandbox->trust(server.trust());
  Listeners listeners;
  listeners.transparent.emplace_back(sockets[confine::transparent].release());
  listeners.dns_tcp.emplace_back(sockets[confine::dns_tcp].release());
  listeners.dns_udp.emplace_back(sockets[confine::dns_udp].release());
  confine::SocketMaker inside(std::move(sockets[confine::socket_maker]));
  PortForwarder ports([&](int family) { return inside.make(family); }, server.audit_log(),
                      snapshot->settings.limits, server.state_of(snapshot->workloads.front()));
  confine::PortWatch watch(sandbox->first_process(), std::move(sockets[confine::v4_resets]),
                           std::move(sockets[confine::v6_resets]));
  server.on_reload([&](const auto& next) { return prepare_reload(*next, plan, ports); });
  int status = 0;
  std::optional<std::string> failure;
  {
    const DivertedErrors quiet(proxy_log);
    std::jthread serving;
    const auto serve = [&](const std::stop_token& stop) {
      const std::stop_callback at_end(stop, [&] { server.stop(); });
      try {
        server.run(std::move(listeners));
      } catch (const std::exception& error) {
        failure = error.what();
        sandbox->end();
      }
    };
    status = sandbox->run(guard, [&] {
      ports.prepare (*snapshot)();
      serving = std::jthread(serve);
    });
  }
  seen = watch.finish();
  for (const auto port : ports.ports()) {
    seen.refused.erase(port);
    seen.served.erase(port);
  }
  if (!failure) return status;
  say("the proxy has failed, so the command was ended: " + *failure);
  return W_EXITCODE(confine::own_failure, 0);
}

// Guesses are for a person who is watching, or whose command has failed.
void give_hints(const confine::Plan& plan, const confine::SeenPorts& seen, int status) {
  for (const auto& hint : hints_at_host_ports(seen)) say("hint: " + hint);
  if (status == 0 && isatty(STDERR_FILENO) == 0) return;
  for (const auto& hint : hints_at_other_grants(plan, seen)) say("hint: " + hint);
}

void say_new_taints(const Settings& settings, const std::vector<std::string>& said) {
  try {
    for (const auto& sentence : describe_taints(settings)) {
      if (std::ranges::count(said, sentence) == 0) say(sentence);
    }
  } catch (const std::runtime_error& error) {
    say(fmt::format("warning: {}", error.what()));
  }
}

int run_confined(const Arguments& arguments) {
  fill_closed_streams();
  report_uncaught_exceptions();
  const auto words = arguments.all("command");
  if (words.empty())
    throw std::runtime_error("give the command to run, as in: postern run -- claude");
  const auto program = confine::find_program(words.front());
  if (!program) {
    const bool is_there = contains(words.front(), "/") && access(words.front().c_str(), F_OK) == 0;
    say(fmt::format("{}: {}", words.front(),
                    is_there ? "not an executable file" : "command not found"));
    return W_EXITCODE(is_there ? confine::cannot_execute : confine::not_found, 0);
  }
  const Project project = Project::around(fs::current_path());
  const auto snapshot = load(flags_for(arguments, project));
  const Settings& settings = snapshot->settings;
  const auto name = arguments.one("--name");
  const fs::path control_dir = name ? sandbox_dir(settings.state_dir, *name) : "";
  const fs::path audit_log = settings.audit_log;
  const bool is_own_log = audit_log.parent_path() == settings.state_dir / "logs";
  const fs::path proxy_log = fs::path(is_own_log ? audit_log : new_audit_log(settings.state_dir))
                                 .replace_extension(".log");

  // Only what exists can be hidden.
  make_private_folder(proxy_log.parent_path());
  std::error_code no_home;
  fs::create_directories(user_config_dir(), no_home);
  if (!is_own_log)
    confine::must_open(open(audit_log.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0640), "open",
                       audit_log);
  const auto lock = take_name(control_dir);
  const RunRegistration registration(project, settings.state_dir, audit_log, control_dir);
  save_description(registration.folder(), *snapshot);
  auto plan = plan_sandbox(*snapshot, {.project = project,
                                       .program = *program,
                                       .words = words,
                                       .containment = containment_of(arguments),
                                       .system_roots = system_roots_file()});
  for (const auto& warning : plan.view.warnings) say("warning: " + warning);
  const Variables logins = login_variables(settings);
  for (const auto& warning : seed_home(project, *snapshot, logins)) say("warning: " + warning);

  const auto taints = describe_taints(settings);
  for (const auto& sentence : taints) say(sentence);

  RunSummary summary(*snapshot, project, plan);
  const confine::FileGuard guard(plan);
  confine::SeenPorts seen;
  const int status = serve_sandbox(of_run(*snapshot, summary.number()), plan, guard,
                                   registration.control_dir(), proxy_log, seen);
  for (const auto& warning : guard.finish()) say("warning: " + warning);
  for (const auto& sentence : new_logins(settings, logins)) say(sentence);
  summary.finish(status);
  say_new_taints(settings, taints);
  give_hints(plan, seen, status);
  if (std::error_code gone; is_own_log && fs::is_empty(audit_log, gone)) {
    fs::remove(audit_log, gone);
    fs::remove(proxy_log, gone);
  }
  return status;
}

int run(const Arguments& arguments) {
  try {
    confine::exit_as(run_confined(arguments));
  } catch (const std::exception& error) {
    say(error.what());
  }
  return confine::own_failure;
}

}  // namespace

Command run_command() {
  using enum Option::Count;
  return {
      "run",
      "Run a command confined, behind a proxy of its own",
      "postern run -- claude",
      {{"command", "COMMAND", "After --, the command and its arguments", any},
       {"--containment", "CLASS", "scoped or sealed [the policy's, or scoped]"},
       {"--backend", "NAME", "native, docker, podman or vm [native]"},
       {"--image", "IMAGE", "The image, for docker and podman"},
       {"--kernel", "FILE", "The kernel, for vm, with its modules beside it [the host's]"},
       {"--name", "NAME", "Lets `reload`, `log` and `suggest` find this sandbox"},
       {"--read", "PATH", "Let it read this too; repeatable", any},
       {"--write", "PATH", "Let it read and write this too; repeatable", any},
       {"--env", "NAME[=VALUE]", "Give it this variable too; repeatable", any},
       {"--hide", "GLOB", "Keep these files of a granted folder from it; repeatable", any},
       {"--publish", "PORT", "Lead this port of the host's loopback into it; repeatable", any},
       {"--host-port", "PORT", "Let it reach this port of the host's loopback; repeatable", any},
       {"--checkpoint", "BOOL", "Whether to save the working folder first, for `undo` [true]"},
       {"--no-checkpoint", "", "The same as --checkpoint false"},
       {"--learn", "", "Forward what the policy would refuse, and log it for `suggest`"},
       {"--config", "FILE", "The configuration file [the one that `init` wrote for this folder]"},
       policy_option(),
       state_dir_option(),
       {"--upstream-ca", "FILE", "Roots to trust for origins, beside the system's", any},
       {"--host", "NAME=ADDR[:PORT]", "Dial this address for this name; repeatable", any},
       {"--audit-log", "FILE", "Where the audit log goes [a new file in the state folder]"}},
      run};
}

}  // namespace postern
