#include "cli/run/summary.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/approvals.hpp"
#include "config/sandbox.hpp"
#include "proxy/runs/report.hpp"

namespace postern {
namespace {

constexpr std::size_t max_lines = 5;

// Unlike fmt::print, it does not throw when the terminal is gone.
void show(const std::string& text) { std::fputs(text.c_str(), stderr); }

void warn(const std::vector<std::string>& warnings) {
  for (const auto& warning : warnings)
    show(fmt::format("postern: warning: {}\n", printable(warning)));
}

std::string advice(const Settings& settings) {
  const Project project{settings.project};
  if (project.is_set_up() && settings.policy == std::vector{project.policy_file()})
    return "To see them all: postern log --denied\nTo allow them: postern suggest --apply\n";
  const std::string log = shell_quoted(settings.audit_log);
  const std::string policy =
      settings.policy.size() == 1 && std::filesystem::is_regular_file(settings.policy.front())
          ? " --policy " + shell_quoted(settings.policy.front().native())
          : "";
  return fmt::format(
      "To see them all: postern log --denied {}\nFor a policy that allows them: postern suggest{} "
      "{}\n{}",
      printable(log), printable(policy), printable(log),
      settings.policy.empty() ? "This folder has no policy yet: postern init writes one.\n" : "");
}

// No rule and no answer lifts these.
bool is_about_spending(const std::pair<const Activity::Refused, std::size_t>& refusal) {
  return list_has("budget_exceeded,rate_limited,store_unavailable", refusal.first.reason);
}

std::string refusals_in(const Activity& activity, const Settings& settings) {
  if (activity.refused == 0) return {};
  auto ranked = activity.ranked_refusals();
  std::string text = fmt::format("postern refused {}{}:\n", counted(activity.refused, "request"),
                                 ranked.size() > max_lines ? ", most often" : "");
  ranked.resize(std::min(ranked.size(), max_lines));
  for (const auto& [kind, count] : ranked) text += fmt::format("{:>5}  {}\n", count, kind.text());
  if (std::ranges::all_of(activity.refusals, is_about_spending)) return text;
  text += advice(settings);
  if (approval_settings(settings).is_on)
    text += "To answer them one by one: postern approvals, then postern allow ID\n";
  return text;
}

}  // namespace

RunSummary::RunSummary(const Snapshot& snapshot, const Project& project, const confine::Plan& plan)
    : snapshot_(snapshot),
      recorder_({snapshot.settings.state_dir, project, plan.view, plan.words,
                 snapshot.settings.audit_log, sandbox_settings(snapshot.settings).checkpoint}) {
  for (const auto& killed : recorder_.killed_runs()) {
    warn(warnings_of(killed));
    if (killed.undoes != 0)
      warn({fmt::format("an undo was interrupted; postern undo {} ends it", killed.undoes)});
  }
  if (!recorder_.newly_not_kept().empty()) {
    warn({"too large or unreadable, so postern undo cannot bring it back: " +
          first_few(recorder_.newly_not_kept())});
  }
}

void RunSummary::finish(int wait_status) {
  const runs::Record& run = recorder_.record();
  Activity activity;
  try {
    activity = activity_of(run, *snapshot_.workloads.front().policy);
  } catch (const std::runtime_error& error) {
    warn({error.what()});
  }
  warn(recorder_.finish(wait_status, serialize(activity)));
  if (isatty(STDERR_FILENO) == 1) {
    show(fmt::format("postern {}\n{}", headline_of(run), details_of(run, false)));
    if (run.files_changed > 0 || !run.refs_changed.empty())
      show("To see the changes: postern diff    To take them back: postern undo\n");
  }
  show(refusals_in(activity, snapshot_.settings));
  warn(warnings_of(run));
}

}  // namespace postern
