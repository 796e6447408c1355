#include "config/taints.hpp"

#include <algorithm>
#include <map>

#include <boost/json/value.hpp>
#include <fmt/core.h>
#include <pwd.h>

#include "base/text.hpp"
#include "cli/project_scope.hpp"
#include "cli/sandbox_name.hpp"
#include "policy/taint_set.hpp"
#include "proxy/control/socket.hpp"
#include "proxy/state/store_password.hpp"
#include "proxy/state/workload_states.hpp"
#include "proxy/taints/editor.hpp"

namespace postern {
namespace {

struct TaintScope {
  Flags flags;  // Those that load the workloads' files.
  Settings settings;
  std::vector<std::string> accounts;
};

bool is_project_account(std::string_view account) {
  return account.starts_with(project_account_prefix);
}

std::string describe_account(std::string_view account) {
  if (!is_project_account(account)) return fmt::format("the workload '{}'", printable(account));
  return "the project " +
         printable(percent_decode(account.substr(project_account_prefix.size())).value_or(""));
}

std::vector<std::string> configured_workloads(const Settings& settings) {
  std::vector<std::string> names;
  names.reserve(settings.workloads.size());
  for (const WorkloadSettings& workload : settings.workloads) names.push_back(workload.name);
  return names.empty() ? std::vector{settings.workload_name} : names;
}

// With --config or --state-dir, a server's workloads and the working folder's project may both be
// meant.
TaintScope taint_scope_of(const Arguments& arguments) {
  TaintScope scope{arguments.has("--state-dir") ? arguments.flags
                                                : with_project_files(arguments.flags)};
  Diagnostics told_by_check;
  scope.settings = load_settings(scope.flags, told_by_check);
  if (scope.flags.contains("--config") && !scope.settings.first_document) {
    print_diagnostics(told_by_check);
    throw std::runtime_error("the configuration cannot be read, so give --state-dir");
  }
  std::vector<std::string>& accounts = scope.accounts;
  if (arguments.has("--name")) {
    ask_server(control_dir_of({scope.flags}), "accounts",
               [&](std::string_view line) { accounts.emplace_back(line); });
    return scope;
  }
  const auto wanted = arguments.one("--workload");
  if (!scope.settings.project.empty() && wanted.value_or("default") == "default") {
    accounts = {account_of("", scope.settings.project)};
    return scope;
  }
  accounts = configured_workloads(scope.settings);
  for (const std::string& account : TaintFolder(scope.settings.state_dir).accounts()) {
    if (!is_project_account(account) && std::ranges::count(accounts, account) == 0)
      accounts.push_back(account);
  }
  if (wanted && std::ranges::count(accounts, *wanted) == 0) {
    const std::vector<std::string_view> known(accounts.begin(), accounts.end());
    throw std::runtime_error(
        fmt::format("there is no workload '{:.60}'{}", *wanted, did_you_mean(*wanted, known)));
  }
  if (wanted) accounts = {*wanted};
  const auto found = project_scope(arguments, Wanted::any_run);
  const auto project = found ? found->project : project_here();
  if (project && wanted.value_or("default") == "default")
    accounts.push_back(account_of("", project->shared_folder()));
  return scope;
}

std::string clearing_user() {
  const passwd* user = getpwuid(getuid());
  return user != nullptr ? user->pw_name : std::to_string(getuid());
}

void print_taint(const Taint& taint) {
  fmt::print("  {}  since {}, from {}\n", taint.name, printable(taint.time),
             printable(describe_cause(taint)));
  if (!taint.request.empty()) {
    fmt::print("    by {}, under the entry {}\n",
               taint.binary.empty() ? "an unknown program" : printable(taint.binary),
               printable(taint.entry));
  }
  for (const auto port : taint.open_ports) fmt::print("    port {} was opened again\n", port);
}

int list_taints(const TaintScope& scope, TaintEditor& editor, bool as_json) {
  bool has_any = false;
  for (const std::string& account : scope.accounts) {
    const auto held = editor.read(account).held();
    if (!held.empty() && !as_json) fmt::print("{} is tainted:\n", describe_account(account));
    for (const Taint& taint : held) {
      has_any = true;
      as_json ? fmt::print("{}\n", json::serialize(to_json(taint, account))) : print_taint(taint);
    }
  }
  if (!has_any && !as_json) fmt::print("no taints\n");
  return exit_yes;
}

// The one account that has the taint, or any taint if `name` is empty.
std::optional<std::string> tainted_account(const TaintScope& scope, TaintEditor& editor,
                                           std::string_view name) {
  std::vector<std::string> found;
  TaintSet others;
  for (const std::string& account : scope.accounts) {
    const TaintLedger ledger = editor.read(account);
    if (name.empty() ? !ledger.held().empty() : ledger.holds(name)) found.push_back(account);
    for (const Taint& taint : ledger.held()) add_to(others, {taint.name});
  }
  if (found.size() == 1) return found.front();
  if (!found.empty()) {
    std::ranges::transform(found, found.begin(), describe_account);
    throw std::runtime_error(
        fmt::format("this could mean {}; choose with --workload, or from a project's folder",
                    join(found, " or ")));
  }
  const std::vector<std::string_view> known(others.begin(), others.end());
  fmt::print(stderr, "postern: there is no taint{}{}\n",
             name.empty() ? "" : fmt::format(" '{}'", name), did_you_mean(name, known));
  return std::nullopt;
}

void refuse_starting_taint(const Snapshot& snapshot, const std::string& account,
                           const std::string& name) {
  for (const Workload& workload : snapshot.workloads) {
    if ((is_project_account(account) || workload.name == account) &&
        std::ranges::count(starting_taints(workload), name) > 0) {
      throw std::runtime_error(fmt::format(
          "a policy gives '{}' from the start; take it out of the top-level `taints` first", name));
    }
  }
}

// Nothing is cleared unless all can be.
int clear_taints(const TaintScope& scope, TaintEditor& editor,
                 const std::vector<std::string>& names) {
  Diagnostics told_by_check;
  const auto snapshot = load_snapshot(scope.flags, told_by_check);
  std::map<std::string, std::string> accounts;  // By taint.
  for (const std::string& written : names) {
    const auto name = taint_name(written);
    if (!name) throw std::runtime_error(fmt::format("--clear: {}", taint_name_rule));
    const auto account = tainted_account(scope, editor, *name);
    if (!account) return exit_no;
    if (snapshot) refuse_starting_taint(*snapshot, *account, *name);
    accounts[*name] = *account;
  }
  for (const auto& [name, account] : accounts) {
    editor.clear(account, name, clearing_user());
    fmt::print("cleared the taint '{}' of {}\n", name, describe_account(account));
  }
  fmt::print(
      "The workload's files may still hold the data, as may its running programs and an agent's "
      "saved conversation.\n");
  return exit_yes;
}

int open_port(const TaintScope& scope, TaintEditor& editor, std::string_view written) {
  const auto port = parse_unsigned(written).value_or(0);
  if (port == 0 || port > UINT16_MAX)
    throw std::runtime_error("--open-port takes a port of `publish` or `host_ports`");
  const auto account = tainted_account(scope, editor, "");
  if (!account) return exit_no;
  editor.open_port(*account, static_cast<std::uint16_t>(port));
  fmt::print(
      "port {} of {} is open again, until another taint comes. Whatever is on its other side can "
      "get the data.\n",
      port, describe_account(*account));
  return exit_yes;
}

int run_taints(const Arguments& arguments) {
  if (arguments.has("--clear") && arguments.has("--open-port"))
    throw std::runtime_error("give only one of --clear and --open-port");
  const TaintScope scope = taint_scope_of(arguments);
  TaintEditor editor(scope.settings, fetch_store_password);
  if (arguments.has("--clear")) return clear_taints(scope, editor, arguments.all("--clear"));
  if (const auto port = arguments.one("--open-port")) return open_port(scope, editor, *port);
  return list_taints(scope, editor, arguments.has("--json"));
}

}  // namespace

Command taints_command() {
  return {
      "taints",
      "Show what a workload is tainted by, or clear a taint",
      "postern taints --clear private",
      {{"--clear", "NAME", "End this taint; repeatable", Option::Count::any},
       {"--open-port", "PORT", "Open this port of `publish` or `host_ports` despite the taints"},
       {"--json", "", "One JSON object a line"},
       workload_option(),
       name_option(),
       config_option(),
       state_dir_option()},
      run_taints};
}

}  // namespace postern
