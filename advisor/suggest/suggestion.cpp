#include "advisor/suggest/suggestion.hpp"

#include <fmt/core.h>

#include "advisor/suggest/literal.hpp"
#include "advisor/suggest/splice.hpp"
#include "config/yaml_edit.hpp"

namespace postern {
namespace {

// What a configuration says.
struct Outline {
  std::size_t binaries = 0;
  std::map<std::string, std::size_t> rest;  // A fingerprint for each other key.
  bool operator==(const Outline&) const = default;
};

std::optional<Outline> outline_of(const std::string& config) {
  Diagnostics diagnostics;
  const auto document = parse_yaml(config, source_named("configuration"), diagnostics);
  if (!document) return std::nullopt;
  const Field root(*document, diagnostics);
  Outline outline;
  for (const Field& item : root["inference"]["binaries"].one_or_more()) {
    read_binary(item);
    ++outline.binaries;
  }
  for (const Field& member : root.members())
    outline.rest[std::string(member.key())] = member.fingerprint();
  for (const Field& member : root["inference"].members())
    outline.rest[fmt::format("inference.{}", member.key())] = member.fingerprint();
  outline.rest.erase("inference");
  outline.rest.erase("inference.binaries");
  return diagnostics.errors() == 0 ? std::optional(outline) : std::nullopt;
}

}  // namespace

Suggestion suggest_for(const std::vector<PolicyText>& files, const Policy& policy,
                       const InferenceSettings* inference,
                       const std::function<void(const OnRecord&)>& read) {
  suggest::Needs needs(policy, inference);
  std::set<std::string> workloads;
  read([&](const AuditRecord& record) {
    if (!record.breaks_policy() || record.reason == "workload_unknown") return;
    if (workloads.size() < 2) workloads.emplace(record.workload);
    needs.add(record);
  });
  if (workloads.size() > 1) {
    throw std::runtime_error(
        fmt::format("the log has refusals of both {} and {}; choose one with --workload",
                    *workloads.begin(), *workloads.rbegin()));
  }
  Suggestion made{suggest::extend(files, suggest::draft(policy, needs), needs)};
  for (const auto& binary : needs.model_callers())
    made.model_callers.push_back(yaml_scalar(suggest::binary_pattern_for(binary)));
  made.notes.assign(needs.notes().begin(), needs.notes().end());
  return made;
}

std::string with_model_callers(const std::string& config, const std::vector<std::string>& callers) {
  std::string text = with_yaml_items(config, {"inference", "binaries"}, callers);
  auto expected = outline_of(config);
  if (expected) expected->binaries += callers.size();
  if (!expected || outline_of(text) != expected)
    throw std::runtime_error("the list cannot be edited as it is written");
  return text;
}

}  // namespace postern
