// How a command describes itself. main.cpp turns these into the parser and its help.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/snapshot.hpp"

namespace postern {

enum ExitStatus : std::uint8_t { exit_yes = 0, exit_no = 1, exit_usage = 2 };

struct Option {
  enum class Count : std::uint8_t { optional, required, any, one_or_more };

  // "--policy", "-X,--request", or a bare word for a positional argument.
  std::string names;
  std::string value;  // What the help calls its value. Empty for a switch.
  std::string help;
  Count count = Count::optional;
};

// What was given, under each option's last name.
struct Arguments {
  Flags flags;

  bool has(std::string_view name) const { return flags.contains(name); }
  std::vector<std::string> all(std::string_view name) const;
  std::optional<std::string> one(std::string_view name) const;
};

struct Command {
  std::string name;
  std::string summary;
  std::string example;
  std::vector<Option> options;
  // Returns the exit status. A std::runtime_error is printed, and means exit_usage.
  int (*run)(const Arguments& arguments);
};

// Options that several commands share.
Option config_option();
Option policy_option();
Option routes_option();
Option capsule_option();
Option state_dir_option();
Option workload_option();

// The one that --workload names, or the only one. Throws std::runtime_error.
const Workload& chosen_workload(const Snapshot& snapshot, const Arguments& arguments);

// Whether they name a policy, a configuration, routes or a manifest.
bool names_files(const Flags& flags);
// If the flags name no file and `init` has set up the working folder or one above it, they come
// back naming that project's configuration.
Flags with_project_files(Flags flags);

// To standard error. With a project's flags, without the warnings that are only for a server.
void print_diagnostics(const Diagnostics& diagnostics, const Flags& flags = {});
// Prints every error and warning. Null after an error.
std::shared_ptr<const Snapshot> load_and_report(const Flags& flags);

// From --state-dir or --config. Throws std::runtime_error.
std::filesystem::path state_dir_of(const Arguments& arguments);

Command init_command();
Command run_command();
Command runs_command();
Command diff_command();
Command undo_command();
Command serve_command();
Command check_command();
Command explain_command();
Command test_command();
Command authority_command();
Command console_command();
Command ca_command();
Command env_command();
Command redirect_command();
Command inject_command();
Command reload_command();
Command log_command();
Command logout_command();
Command suggest_command();
Command approvals_command();
Command allow_command();
Command deny_command();
Command taints_command();

}  // namespace postern
