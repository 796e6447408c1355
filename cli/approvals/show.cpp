#include "cli/approvals/show.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"

namespace postern {
namespace {

using approvals::Listed;

std::string time_until(approvals::Time time) {
  const auto seconds = std::max<std::int64_t>(
      std::chrono::ceil<std::chrono::seconds>(time - approvals::now()).count(), 0);
  if (seconds < 120) return fmt::format("{}s", seconds);
  return seconds < 7200 ? fmt::format("{}m", seconds / 60) : fmt::format("{}h", seconds / 3600);
}

class Details {
 public:
  void add(std::string_view label, const std::vector<std::string>& lines) {
    for (const std::string& line : lines) {
      if (!line.empty())
        text += fmt::format("    {:<12}{}\n", std::exchange(label, ""), printable(line));
    }
  }
  // In quotes, so that nothing in it can pass for postern's words.
  void add_quoted(std::string_view label, const std::string& written) {
    if (!written.empty()) add(label, {json_string(written)});
  }

  std::string text;
};

void add_question(const Listed& listed, Details& details) {
  const approvals::Question& question = listed.about;
  std::vector<std::string> programs;
  if (!question.binary.empty()) programs.push_back(question.binary);
  programs.insert(programs.end(), question.ancestors.begin(), question.ancestors.end());
  for (std::string& program : programs) {
    if (!is_alnum_or(program, "/._+-@")) program = json_string(program);
  }
  details.add("program", {join(programs, " < ")});
  details.add_quoted("query", question.query);
  // A call's arguments are JSON already, with each text in quotes.
  if (list_has("mcp,json-rpc,inference", question.protocol)) {
    details.add("arguments", {question.arguments});
  } else {
    details.add_quoted(question.protocol == "git" ? "refs" : "body", question.arguments);
  }
  details.add("credential", {join(question.credentials, ", ")});
  if (question.is_proposal) {
    details.add_quoted("agent says", question.message);
  } else if (question.is_once_only()) {
    details.add(question.reason == "tainted" ? "tainted" : "asked",
                {json_string(question.message)});
  } else {
    details.add("refused as", {question.reason});
  }
  details.add(question.is_once_only() ? "--once" : "--for", listed.opens);
  std::vector<std::string> rule;
  for (const auto line : split(listed.rule, '\n')) rule.emplace_back(line);
  details.add("--always", rule);
}

}  // namespace

std::string show(const Listed& listed, bool with_owner) {
  const approvals::Question& about = listed.about;
  std::string line = fmt::format("{}  {}", listed.id, listed.summary);
  Details details;
  if (with_owner) details.add("workload", {about.project.empty() ? about.workload : about.project});
  if (listed.is_pending) {
    if (about.count > 1) line += fmt::format("   {} times", about.count);
    if (about.held_until != approvals::Time())
      line += "   held for " + time_until(about.held_until);
    add_question(listed, details);
  } else {
    line += fmt::format("   granted {}by {}, {} left", listed.is_once ? "once " : "", listed.user,
                        time_until(listed.expires));
    details.add("opens", listed.opens);
  }
  return line + "\n" + details.text;
}

}  // namespace postern
