#include <fmt/core.h>

#include "advisor/suggest/splice.hpp"
#include "base/text.hpp"
#include "cli/audit_source.hpp"
#include "config/load_policy.hpp"

namespace postern {
namespace {

using namespace suggest;

int print_suggestion(const Arguments& arguments) {
  Diagnostics diagnostics;
  const auto file = arguments.one("--policy");
  const auto text =
      file ? read_text_file(*file, YamlDocument::max_file_bytes, diagnostics) : "version: 1\n";
  const auto policy = text ? parse_policy(*text, diagnostics) : nullptr;
  if (!policy) {
    for (Diagnostic diagnostic : diagnostics.sorted()) {
      diagnostic.source.file = source_named(file.value_or("")).file;
      fmt::print(stderr, "{}\n", diagnostic.text());
    }
    return exit_usage;
  }

  Needs needs(*policy);
  std::optional<std::string> workload;
  read_audit(arguments, [&](const AuditRecord& record) {
    if (!record.breaks_policy() || record.reason == "workload_unknown") return;
    if (!workload) workload = record.workload;
    if (workload != record.workload) {
      throw std::runtime_error(
          fmt::format("the log has refusals of both {} and {}; choose one with --workload",
                      *workload, record.workload));
    }
    needs.add(record);
  });
  const Draft additions = draft(*policy, needs);
  fmt::print("{}", extend(*text, additions, needs));
  for (const auto& note : needs.notes()) fmt::print(stderr, "left out: {}\n", note);
  if (additions.entries.empty() && additions.rules.empty())
    fmt::print(stderr, "there is nothing to add\n");
  return exit_yes;
}

}  // namespace

Command suggest_command() {
  auto options = audit_source_options();
  options.push_back({"--policy", "FILE", "The policy to add to, whose text is kept"});
  return {"suggest", "Print the narrowest policy that allows what was refused or audited",
          "postern suggest --policy policy.yaml audit.jsonl > next.yaml", std::move(options),
          print_suggestion};
}

}  // namespace postern
