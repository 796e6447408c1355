#include <algorithm>
#include <csignal>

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
#include "cli/run/serving.hpp"
#include "cli/run/summary.hpp"
#include "cli/run/taints.hpp"
#include "cli/run/uncaught.hpp"
#include "cli/sandbox_name.hpp"
#include "config/read_confinement.hpp"
#include "proxy/control/description.hpp"
#include "sandbox/native/installation.hpp"
#include "sandbox/native/job.hpp"
#include "sandbox/plan/hints.hpp"
#include "sandbox/plan/plan.hpp"
#include "sandbox/plan/wasi.hpp"
#include "sandbox/project/home.hpp"
#include "sandbox/project/run_index.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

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
  if (!arguments.has("--config") && !arguments.has("--capsule") && project.is_set_up())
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

// Guesses are for a person who is watching, or whose command has failed.
void give_hints(const confine::Plan& plan, const confine::SeenPorts& seen, int status) {
  for (const auto& hint : hints_at_host_ports(seen)) say("hint: " + hint);
  if (plan.limits.memory &&
      (status == W_EXITCODE(0, SIGKILL) || status == W_EXITCODE(128 + SIGKILL, 0)))
    say("hint: the kernel kills a process that needs more than the limit on memory");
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

int run_program_confined(const Arguments& arguments,
                         const std::shared_ptr<const Snapshot>& snapshot,
                         const RunRequest& request) {
  const Settings& settings = snapshot->settings;
  const Project& project = request.project;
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
  auto plan = plan_sandbox(*snapshot, request);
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

// A file in the working folder does not stand in for a program on PATH, unless its name says so.
bool names_wasi_module(const std::string& word) {
  if (word.ends_with(".wasm") && access(word.c_str(), F_OK) == 0 && !is_wasm_module(word))
    throw std::runtime_error(word + " is not a WebAssembly module");
  return (contains(word, "/") || word.ends_with(".wasm")) && is_wasm_module(word);
}

int run_confined(const Arguments& arguments) {
  fill_closed_streams();
  report_uncaught_exceptions();
  const auto words = arguments.all("command");
  if (words.empty())
    throw std::runtime_error("give the command to run, as in: postern run -- claude");
  const Project project = Project::around(fs::current_path());
  const auto snapshot = load(flags_for(arguments, project));
  const Settings& settings = snapshot->settings;
  if (arguments.has("--image") && !sandbox_settings(settings).has_image())
    throw std::runtime_error("--image needs --backend docker or --backend podman");
  if (arguments.has("--kernel") && sandbox_settings(settings).backend != BackendKind::vm)
    throw std::runtime_error("--kernel needs --backend vm");
  check_backend(sandbox_settings(settings));
  const bool is_wasi = names_wasi_module(words.front());
  const auto program = sandbox_settings(settings).has_image() ? fs::path()
                       : is_wasi                              ? find_wasi_runtime()
                                 : confine::find_program(words.front());
  if (!program) {
    const bool is_there = contains(words.front(), "/") && access(words.front().c_str(), F_OK) == 0;
    say(fmt::format("{}: {}", words.front(),
                    is_there ? "not an executable file" : "command not found"));
    return W_EXITCODE(is_there ? confine::cannot_execute : confine::not_found, 0);
  }
  return run_program_confined(arguments, snapshot,
                              {.project = project,
                               .program = *program,
                               .is_wasi = is_wasi,
                               .words = words,
                               .containment = containment_of(arguments),
                               .system_roots = system_roots_file()});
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
       {"--memory", "SIZE", "The most memory that it may use, such as 8GiB"},
       {"--pids", "COUNT", "The most processes and threads that it may have"},
       {"--cpus", "CORES", "The most CPU time that it may use, such as 2 or 0.5"},
       capsule_option(),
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
