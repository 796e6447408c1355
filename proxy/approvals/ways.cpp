#include "proxy/approvals/ways.hpp"

#include <algorithm>
#include <iterator>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>

#include "advisor/suggest/scopes.hpp"
#include "base/text.hpp"
#include "config/inference.hpp"
#include "config/taints.hpp"
#include "filters/upgrade/messages.hpp"
#include "policy/taint_set.hpp"

namespace postern::approvals {
namespace {

using Ways = std::vector<authority::Way>;

// What follows `prefix` in each topic that has it.
std::vector<std::string> details_of(const Question& question, const std::string& prefix) {
  std::vector<std::string> details;
  for (const std::string& topic : question.topics) {
    if (topic.starts_with(prefix)) details.push_back(topic.substr(prefix.size()));
  }
  return details;
}

// Those that the answer would let the request pass with.
TaintSet taints_passed(const Question& question) {
  TaintSet taints;
  for (const std::string& list :
       details_of(question, topic_of(Denial::Kind::exception, "tainted:"))) {
    for (const auto name : split(list, ',')) add_to(taints, TaintSet{std::string(name)});
  }
  return taints;
}

// Those that --always would add. Throws std::runtime_error if it would not add entries.
std::vector<Entry> entries_for(const Policy& policy, const Question& question) {
  const std::string rule = suggest::change_for({{"", ""}}, policy, question, false).rule;
  std::string text = "version: 1\nnetwork_policies:\n";
  for (const auto line : split(rule, '\n')) text.append("  ").append(line).append("\n");
  Diagnostics ignored;
  const auto added = parse_policy(text, ignored);
  if (!added) throw std::runtime_error("no rule can say what it asks for");
  return added->entries();
}

// For an answer that is no new entry: one that would allow the same, if nothing else stood in its
// way.
std::vector<Entry> entries_like(Question question) {
  question.topics.clear();
  const Scope plain{question.binary, question.host, question.port, question.method, question.path};
  if (question.method == websocket_text_method && question.operations.empty()) {
    // No message is sent without a handshake.
    question.scopes = {plain, plain};
    question.scopes.back().method = "GET";
    for (Scope& scope : question.scopes) scope.protocol = question.protocol;
  }
  try {
    return entries_for(Policy(), question);
  } catch (const std::runtime_error&) {
    question.scopes = {plain};
    if (question.method == websocket_text_method) question.scopes.front().method = "POST";
    return entries_for(Policy(), question);
  }
}

// Other hosts' entries have no say, and would make each question cost as much as a whole report.
std::shared_ptr<const Policy> part_for(const Policy& policy, const Question& question) {
  std::vector<const Entry*> near;
  for (const Scope& scope : question.scopes) {
    for (const Endpoint* endpoint : policy.index().find(scope.host))
      near.push_back(endpoint->entry);
  }
  PolicyParts parts{
      {}, policy.middlewares(), policy.confinement(), policy.quiet(), policy.taints()};
  std::ranges::copy_if(policy.entries(), std::back_inserter(parts.entries),
                       [&](const Entry& entry) { return std::ranges::count(near, &entry) > 0; });
  return std::make_shared<const Policy>(std::move(parts));
}

Ways ways_of_request(const std::shared_ptr<const Snapshot>& snapshot, Workload workload,
                     const Question& question) {
  std::vector<Entry> entries;
  try {
    entries = entries_for(*workload.policy, question);
    workload.policy = part_for(*workload.policy, question);
  } catch (const std::runtime_error&) {
    entries = entries_like(question);
    TaintSet taints = taints_passed(question);
    add_to(taints, starting_taints(workload));
    for (Entry& entry : entries) entry.tolerates = taints;
    workload.policy = std::make_shared<const Policy>();
  }
  Ways ways;
  for (Entry& entry : entries) {
    std::ranges::move(authority::report_on_adding(snapshot, workload, std::move(entry)).ways,
                      std::back_inserter(ways));
  }
  const bool is_message = question.method == websocket_text_method;
  std::erase_if(ways,
                [&](const auto& way) { return is_message && way.kind == authority::Kind::read; });
  for (authority::Way& way : ways) way.source = {};  // It is in no file yet.
  std::ranges::sort(ways, {},
                    [](const auto& way) { return std::tie(way.kind, way.cause, way.host); });
  return ways;
}

// The routes, for a new caller or under a taint, and the tools that their providers would run.
Ways ways_of_model_call(const Snapshot& snapshot, Workload workload, const Question& question) {
  if (!snapshot.settings.inference) throw std::runtime_error("the configuration has no inference");
  const auto tools = details_of(question, topic_of(Denial::Kind::limit) + ":");
  const bool opens_routes = question.has(Denial::Kind::entry) || question.is_once_only();
  auto inference = std::make_shared<InferenceSettings>(*snapshot.settings.inference);
  if (!tools.empty()) inference->tools.allow.any.clear();
  for (const std::string& tool : tools) {
    if (auto glob = Glob::compile(cut(tool, ' ').second, Separator::none))
      inference->tools.allow.any.push_back(std::move(*glob));
  }
  if (question.has(Denial::Kind::entry)) {
    Entry caller = inference->entry();
    caller.binaries = entries_like(question).front().binaries;
    inference->gate = std::make_shared<const Policy>(PolicyParts{{std::move(caller)}});
  }
  auto after = std::make_shared<Snapshot>(snapshot);
  after->settings.inference = std::move(inference);
  workload.policy = std::make_shared<const Policy>();
  Ways ways = authority::report_on(after, workload).ways;
  std::erase_if(ways, [&](const authority::Way& way) {
    return way.cause != authority::Cause::provider_tools &&
           (way.cause != authority::Cause::model_route || !opens_routes);
  });
  return ways;
}

}  // namespace

Ways ways_opened_by(const Question& question, const std::shared_ptr<const Snapshot>& snapshot,
                    const Workload& workload) {
  return question.protocol == "inference" ? ways_of_model_call(*snapshot, workload, question)
                                          : ways_of_request(snapshot, workload, question);
}

std::shared_ptr<const Snapshot> WayFinder::load(const Question& question) {
  Flags flags;
  if (!question.config_file.empty()) flags["--config"] = {question.config_file};
  if (!question.policy_files.empty()) flags["--policy"] = question.policy_files;
  const auto [place, is_new] = loaded_.try_emplace(flags);
  Diagnostics ignored;
  if (is_new) place->second = load_snapshot(flags, ignored);
  if (!place->second)
    throw std::runtime_error(
        "the configuration or the policy is not valid; `postern check` says why");
  return place->second;
}

Ways WayFinder::ways_of(const Question& question) {
  const auto snapshot = load(question);
  const auto& all = snapshot->workloads;
  const auto workload = all.front().kind == Workload::Kind::only_one
                            ? all.begin()
                            : std::ranges::find(all, question.workload, &Workload::name);
  if (workload == all.end())
    throw std::runtime_error("the configuration no longer has its workload");
  return ways_opened_by(question, snapshot, *workload);
}

}  // namespace postern::approvals
