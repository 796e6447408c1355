#include <filesystem>
#include <stdexcept>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "advisor/authority/format.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "config/load_policy.hpp"

namespace postern {
namespace {

// Null after an error. Its warnings are of the past, and are not shown.
std::shared_ptr<const Policy> load_older(const Arguments& arguments) {
  const auto names = arguments.all("--since");
  Diagnostics diagnostics;
  auto policy =
      load_policy(std::vector<std::filesystem::path>(names.begin(), names.end()), diagnostics);
  if (!policy) print_diagnostics(diagnostics);
  return policy;
}

std::vector<const Workload*> workloads_of(const Snapshot& snapshot, const Arguments& arguments) {
  std::vector<const Workload*> all;
  bool share_a_policy = true;
  for (const Workload& workload : snapshot.workloads) {
    all.push_back(&workload);
    share_a_policy &= workload.policy == snapshot.workloads.front().policy;
  }
  // One older policy cannot stand for several.
  if (arguments.has("--workload") || (arguments.has("--since") && !share_a_policy))
    return {&chosen_workload(snapshot, arguments)};
  return all;
}

void print(const authority::Report& report, const Arguments& arguments) {
  using enum authority::Layout;
  if (!arguments.has("--json")) {
    const auto layout = arguments.has("--since")  ? changes
                        : arguments.has("--long") ? each_way
                                                  : screen;
    fmt::print("{}", to_text(report, layout));
    return;
  }
  for (const authority::Way& way : report.ways)
    fmt::print("{}\n", json::serialize(to_json(way, report.workload)));
}

int report_authority(const Arguments& arguments) {
  const Flags flags = with_project_files(arguments.flags);
  if (!names_files(flags)) {
    throw std::runtime_error(
        "nothing to report on: give --policy or --config, or start from a project's folder");
  }
  const auto snapshot = load_and_report(flags);
  const auto older = arguments.has("--since") ? load_older(arguments) : nullptr;
  if (!snapshot || (arguments.has("--since") && !older)) return exit_usage;

  const auto workloads = workloads_of(*snapshot, arguments);
  bool has_ways = false;
  for (const Workload* workload : workloads) {
    const auto report = older ? authority::report_since(snapshot, *workload, older)
                              : authority::report_on(snapshot, *workload);
    if (workloads.size() > 1 && !arguments.has("--json")) {
      fmt::print("{}== The workload {}\n", workload == workloads.front() ? "" : "\n",
                 printable(workload->name));
    }
    print(report, arguments);
    has_ways |= !report.ways.empty();
  }
  return older && has_ways ? exit_no : exit_yes;
}

}  // namespace

Command authority_command() {
  return {"authority",
          "Show what a workload can read, and each way by which that can leave",
          "postern authority --policy policy.yaml",
          {config_option(),
           policy_option(),
           routes_option(),
           capsule_option(),
           workload_option(),
           {"--since", "OLD_POLICY",
            "List only the ways that this policy lacked, and exit 1 if there are any; repeatable",
            Option::Count::any},
           {"--learn", "", "Report on a server or sandbox that is started with --learn"},
           {"--long", "", "Show each way's rules, binaries and witness"},
           {"--json", "", "Print one JSON object for each way"}},
          report_authority};
}

}  // namespace postern
