// Why a record was decided as it was: its request is decided again, as by `postern explain`.
#include <algorithm>
#include <stdexcept>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "advisor/nearest_miss.hpp"
#include "base/text.hpp"
#include "console/screens/routes.hpp"
#include "filters/decider.hpp"

namespace postern::console {
namespace {

// A record has no body, but its first operation says most of what a rule would look at.
std::string body_for(std::string_view protocol, std::string_view operation) {
  if (protocol == "graphql")
    return json::serialize(boost::json::object{{"query", cut(operation, ';').first}});
  if (protocol != "mcp" && protocol != "json-rpc") return "";
  const auto [method, name] = cut(cut(operation, ',').first, ' ');
  boost::json::object call{{"jsonrpc", "2.0"}, {"id", 1}};
  call["method"] = percent_decode(method).value_or("");
  if (!name.empty()) call["params"].emplace_object()["name"] = percent_decode(name).value_or("");
  return json::serialize(call);
}

Probe probe_for(const Parameters& record) {
  const Authority authority{record.required("host"),
                            static_cast<std::uint16_t>(record.number("port", 443, UINT16_MAX))};
  const std::string binary = record.text("binary");
  const std::string operation = record.text("operation");
  Probe probe{
      .caller = {.identity = binary.empty() ? Caller::Identity::unknown : Caller::Identity::known,
                 .binary = binary,
                 .ancestors = record.list("ancestors"),
                 .meets_every_pin = true},
      .method = record.text("method").empty() ? "GET" : record.text("method"),
      .url = fmt::format("{}://{}{}", authority.port == 80 ? "http" : "https", authority.text(),
                         record.text("path")),
      .taints = record.list("taints")};
  std::ranges::sort(probe.taints);
  if (!operation.empty() && !operation.starts_with('('))
    probe.body = body_for(record.text("protocol"), operation);
  if (!probe.body.empty()) probe.headers.add("Content-Type", "application/json");
  return probe;
}

boost::json::object place_in_policy(std::string_view what, const Source& source) {
  return {{"what", what}, {"source", location_of(source)}};
}

}  // namespace

boost::json::object explain_record(Context& context, const Parameters& parameters) {
  const auto snapshot =
      context.snapshots.of(context.inventory.find(parameters.required("instance")));
  const Workload& workload = workload_named(*snapshot, parameters.text("workload"));
  const Probe probe = probe_for(parameters);
  auto outcome = decide_offline(snapshot, workload, probe);
  if (!outcome) throw std::runtime_error(outcome.error());

  const std::string decision = parameters.text("decision");
  const std::string reason = parameters.text("reason");
  const StreamInfo& info = outcome->info;
  // What a grant let through, the policy would have refused.
  const bool was_refused = decision == "deny" || decision == "audit";
  const bool is_same = was_refused ? info.refusal() && name_of(info.refusal()->reason) == reason
                                   : !info.refusal() && parameters.text("grant").empty();
  boost::json::object answer{
      {"is_reproduced", is_same},
      {"is_allowed_now", info.decision() == Decision::allow},
      {"has_policy_changed", parameters.text("policy_version") != snapshot->policy_version}};
  const auto& entries = workload.policy->entries();
  if (const auto entry = std::ranges::find(entries, parameters.text("policy"), &Entry::key);
      entry != entries.end())
    answer["entry"] = place_in_policy(entry->key, entry->source);
  if (const Rule* rule = info.verdict.rule; is_same && rule != nullptr) {
    answer["rule"] = place_in_policy(rule->summary, rule->source);
  } else if (const Endpoint* endpoint = info.verdict.endpoint;
             is_same && !was_refused && endpoint != nullptr && !endpoint->is_inspected()) {
    answer["rule"] = place_in_policy("the endpoint is not inspected", endpoint->source);
  }
  if (reason == name_of(Reason::no_rule_matched) && info.decision() != Decision::allow) {
    // The record knows better which operation was refused.
    outcome->info = {};
    outcome->info.operation = parameters.text("operation");
    Decider(FlowKind::request, nullptr, outcome->info)
        .refuse({Reason::no_rule_matched, parameters.text("message")});
  } else if (!is_same) {
    return answer;
  }
  if (const auto miss = nearest_miss(*workload.policy, probe, *outcome)) answer["nearest"] = *miss;
  return answer;
}

}  // namespace postern::console
