#include <fmt/core.h>

#include "advisor/cases.hpp"
#include "base/text.hpp"
#include "cli/assumed_taints.hpp"
#include "cli/command.hpp"
#include "policy/taint_set.hpp"

namespace postern {
namespace {

// Loads each policy once. --policy stands in for whatever a case names.
class Snapshots {
 public:
  Snapshots(Flags flags, Diagnostics& diagnostics)
      : flags_(std::move(flags)), diagnostics_(diagnostics) {}

  // Null after an error.
  std::shared_ptr<const Snapshot> of(const Case& one) {
    Flags flags = flags_;
    if (one.policy && !flags.contains("--policy")) flags["--policy"] = {one.policy->string()};
    flags = with_project_files(flags);
    if (!flags.contains("--policy") && !flags.contains("--config") &&
        !flags.contains("--inference-routes")) {
      diagnostics_.error(one.source, "policy: the case names none, and --policy was not given");
      return nullptr;
    }
    const auto [place, is_new] = loaded_.try_emplace(flags["--policy"]);
    if (is_new) place->second = load_snapshot(flags, diagnostics_);
    return place->second;
  }

 private:
  Flags flags_;
  Diagnostics& diagnostics_;
  std::map<std::vector<std::string>, std::shared_ptr<const Snapshot>> loaded_;
};

std::string describe_failure(const Case& one, const StreamInfo& info) {
  std::string why;
  if (info.refusal()) {
    why = fmt::format(" ({}: {})", name_of(info.refusal()->reason), info.refusal()->message);
  } else if (info.verdict.rule != nullptr) {
    why = fmt::format(" (by the rule at {})", location_of(info.verdict.rule->source));
  }
  return printable(fmt::format("FAIL {} at {}: expected {}, got {}{}", one.id,
                               location_of(one.source), name_of(one.expected),
                               name_of(info.decision()), why));
}

int test(const Arguments& arguments) {
  Diagnostics diagnostics;
  Snapshots snapshots(arguments.flags, diagnostics);
  std::size_t passed = 0;
  std::vector<std::string> failures;
  for (const auto& file : arguments.all("cases")) {
    for (Case& one : read_cases(file, diagnostics)) {
      const auto snapshot = snapshots.of(one);
      if (!snapshot) continue;
      const Workload& workload = chosen_workload(*snapshot, arguments);
      add_to(one.probe.taints, assumed_taints(arguments));
      warn_of_unknown_taints(one.probe.taints, workload, one.source, diagnostics);
      const auto outcome = decide_offline(snapshot, workload, one.probe);
      if (!outcome) {
        diagnostics.error(one.source, "url: " + outcome.error());
      } else if (outcome->info.decision() == one.expected) {
        ++passed;
      } else {
        failures.push_back(describe_failure(one, outcome->info));
      }
    }
  }
  print_diagnostics(diagnostics);
  if (diagnostics.errors() > 0) return exit_usage;
  for (const auto& failure : failures) fmt::print("{}\n", failure);
  fmt::print("{} passed, {} failed\n", passed, failures.size());
  return failures.empty() ? exit_yes : exit_no;
}

}  // namespace

Command test_command() {
  return {"test",
          "Run a policy's test cases",
          "postern test --policy policy.yaml cases.jsonl",
          {config_option(),
           policy_option(),
           routes_option(),
           workload_option(),
           taint_option(),
           {"cases", "FILE", "Files with one JSON case a line", Option::Count::one_or_more}},
          test};
}

}  // namespace postern
