#include "cli/command.hpp"

#include <fmt/core.h>

#include "base/log_format.hpp"
#include "base/text.hpp"
#include "cli/project_scope.hpp"
#include "config/read_confinement.hpp"

namespace postern {

std::vector<std::string> Arguments::all(std::string_view name) const {
  const auto found = flags.find(name);
  return found == flags.end() ? std::vector<std::string>() : found->second;
}

std::optional<std::string> Arguments::one(std::string_view name) const {
  const auto values = all(name);
  return values.empty() ? std::nullopt : std::optional(values.back());
}

Option config_option() { return {"--config", "FILE", "The configuration file"}; }

Option policy_option() {
  return {"--policy", "FILE", "A policy file, or a folder of them; repeatable", Option::Count::any};
}

Option routes_option() {
  return {"--inference-routes", "FILE", "OpenShell's routes file, in place of inference.routes"};
}

Option capsule_option() {
  return {"--capsule", "FILE", "A Murmur manifest, in place of the project's files"};
}

Option state_dir_option() {
  return {"--state-dir", "DIR", "Where the CA is kept [$XDG_STATE_HOME/postern]"};
}

Option workload_option() {
  return {"--workload", "NAME", "One of the configuration's workloads, if it has several"};
}

const Workload& chosen_workload(const Snapshot& snapshot, const Arguments& arguments) {
  const auto wanted = arguments.one("--workload");
  std::vector<std::string_view> names;
  for (const Workload& workload : snapshot.workloads) {
    if (wanted ? workload.name == *wanted : snapshot.workloads.size() == 1) return workload;
    names.push_back(workload.name);
  }
  const auto all = join({names.begin(), names.end()}, ", ");
  if (!wanted) throw std::runtime_error("choose one of the workloads with --workload: " + all);
  const auto hint = did_you_mean(*wanted, names);
  throw std::runtime_error(fmt::format("there is no workload '{}'{}", printable(*wanted),
                                       hint.empty() ? "; the workloads are " + all : hint));
}

std::filesystem::path state_dir_of(const Arguments& arguments) {
  // The server says what else is wrong with the file.
  Diagnostics diagnostics;
  const Settings settings = load_settings(arguments.flags, diagnostics);
  if (arguments.has("--config") && !arguments.has("--state-dir") && !settings.first_document) {
    print_diagnostics(diagnostics);
    throw std::runtime_error("the configuration cannot be read, so give the server's --state-dir");
  }
  return settings.state_dir;
}

bool names_files(const Flags& flags) {
  return flags.contains("--config") || flags.contains("--policy") ||
         flags.contains("--inference-routes") || flags.contains("--capsule");
}

Flags with_project_files(Flags flags) {
  if (names_files(flags)) return flags;
  if (const auto project = project_here(); project && project->is_set_up()) {
    flags["--config"] = {project->config_file()};
    // These are files for `run`, and are judged as it would judge them.
    flags["--project"] = {project->shared_folder()};
    flags.try_emplace("command");
  }
  return flags;
}

void print_diagnostics(const Diagnostics& diagnostics, const Flags& flags) {
  for (const auto& line : lines_to_show(diagnostics, flags)) {
    const char* level = contains(line, ": error: ") ? "error" : "warning";
    fmt::print(stderr, "{}", logs_json() ? json_diagnostic(level, line) : line + "\n");
  }
}

std::shared_ptr<const Snapshot> load_and_report(const Flags& flags) {
  Diagnostics diagnostics;
  auto snapshot = load_snapshot(flags, diagnostics);
  print_diagnostics(diagnostics, flags);
  return snapshot;
}

}  // namespace postern
