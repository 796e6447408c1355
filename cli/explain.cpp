#include <algorithm>

#include <fmt/core.h>

#include "advisor/nearest_miss.hpp"
#include "base/text.hpp"
#include "cli/assumed_taints.hpp"
#include "cli/command.hpp"
#include "config/authorizer.hpp"
#include "config/inference.hpp"
#include "config/taints.hpp"
#include "policy/taint_set.hpp"

namespace postern {
namespace {

Probe probe_of(const Arguments& arguments) {
  Probe probe{
      .caller = {.identity = Caller::Identity::known,
                 .binary = arguments.one("--binary").value_or(""),
                 .ancestors = arguments.all("--ancestor"),
                 .meets_every_pin = true},
      .method = arguments.one("--request").value_or(arguments.has("--data") ? "POST" : "GET"),
      .url = arguments.one("url").value_or(""),
      .body = arguments.one("--data").value_or(""),
      .taints = assumed_taints(arguments)};
  if (!probe.caller.binary.starts_with('/'))
    throw std::runtime_error("--binary needs a full path, such as /usr/bin/curl");
  if (const auto digest = arguments.one("--sha256")) {
    if (!is_sha256(*digest)) throw std::runtime_error("--sha256 needs 64 hexadecimal digits");
    probe.caller.digests = {{probe.caller.binary, lowercase(*digest)}};
  }
  for (const auto& header : arguments.all("--header")) {
    const auto [name, value] = cut(header, ':');
    if (!is_token(name) || !contains(header, ":"))
      throw std::runtime_error("--header needs the form 'Name: value'");
    probe.headers.add(name, trim(value));
  }
  return probe;
}

void print_line(std::string_view label, std::string_view text) {
  fmt::print("  {:<10} {}\n", label, printable(text));
}

void print_outcome(const Policy& policy, const Probe& probe, const Explanation& outcome) {
  const StreamInfo& info = outcome.info;
  const Verdict& verdict = info.verdict;
  fmt::print("{}{}\n", name_of(info.decision()),
             info.refusal() ? fmt::format(" ({})", name_of(info.refusal()->reason)) : "");
  if (info.refusal()) print_line("why", info.refusal()->message);
  if (!info.operation.empty()) print_line("operation", info.operation);
  if (verdict.endpoint != nullptr) {
    print_line("entry", fmt::format("{}, with the endpoint at {}", info.policy(),
                                    location_of(verdict.endpoint->source)));
  }
  if (verdict.rule != nullptr) {
    print_line("rule",
               fmt::format("{}, at {}", verdict.rule->summary, location_of(verdict.rule->source)));
  } else if (verdict.passes() && verdict.endpoint != nullptr && !verdict.endpoint->is_inspected()) {
    print_line("rule", "none: the endpoint is not inspected, so every request passes");
  }
  if (verdict.ask != nullptr) {
    print_line("asks", fmt::format("{}, at {}: a person can allow each such request",
                                   verdict.ask->summary, location_of(verdict.ask->source)));
  }
  if (const auto miss = nearest_miss(policy, probe, outcome)) print_line("nearest", *miss);
}

void print_taints_given(const Workload& workload, const Probe& probe, const Explanation& outcome) {
  const auto url = Url::parse(probe.url);
  const StreamInfo& info = outcome.info;
  if (!url || !outcome.authority || info.decision() == Decision::deny ||
      info.protocol == "inference")
    return;
  const bool is_inspected = info.protocol != "tcp" && info.protocol != "http";
  const auto target = is_inspected ? std::optional<std::string_view>(url->target) : std::nullopt;
  TaintSet given;
  for (const Policy* policy : policies_of(workload)) {
    for (const Entry* entry : tainting_entries(*policy, *outcome.authority, target))
      add_to(given, entry->taints);
  }
  if (!given.empty()) print_line("taints", "its response gives the workload " + join(given, ", "));
}

// Offline, nobody is asked.
void print_authorizers(const Settings& settings, const Explanation& outcome) {
  if (outcome.info.decision() == Decision::deny || !outcome.authority) return;
  std::vector hosts{outcome.authority->host};
  if (outcome.info.protocol == "inference") {
    const auto& routes = settings.inference->routes;
    const auto route = std::ranges::find(routes, outcome.info.text_of("route"), &Route::name);
    if (route == routes.end()) return;  // postern answers it.
    hosts.push_back(route->backend.authority.host);
  }
  for (const auto& authorizer : settings.authorizers) {
    if (std::ranges::none_of(hosts, [&](auto& host) { return authorizer->hosts.covers(host); }))
      continue;
    print_line("authorizer", fmt::format("{} would be asked, and must agree too, at {}",
                                         authorizer->url(), location_of(authorizer->source)));
  }
}

int explain(const Arguments& given) {
  const Arguments arguments{with_project_files(given.flags)};
  if (!names_files(arguments.flags)) throw std::runtime_error("explain needs --policy or --config");
  const Probe probe = probe_of(arguments);
  const auto snapshot = load_and_report(arguments.flags);
  if (!snapshot) return exit_usage;
  const Workload& workload = chosen_workload(*snapshot, arguments);
  Diagnostics diagnostics;
  warn_of_unknown_taints(probe.taints, workload, {std::make_shared<std::string>("--taint"), 0},
                         diagnostics);
  print_diagnostics(diagnostics);
  const auto outcome = decide_offline(snapshot, workload, probe);
  if (!outcome) throw std::runtime_error(outcome.error());
  print_outcome(*workload.policy, probe, *outcome);
  print_taints_given(workload, probe, *outcome);
  print_authorizers(snapshot->settings, *outcome);
  return outcome->info.decision() == Decision::deny ? exit_no : exit_yes;
}

}  // namespace

Command explain_command() {
  using enum Option::Count;
  return {"explain",
          "Decide one request offline, and say which rule decided or came nearest",
          "postern explain --policy policy.yaml --binary /usr/bin/curl -X POST "
          "https://api.github.com/user/repos",
          {config_option(),
           policy_option(),
           routes_option(),
           capsule_option(),
           workload_option(),
           {"--binary", "PATH", "The calling executable", required},
           {"--ancestor", "PATH", "One of its ancestors, nearest first; repeatable", any},
           {"--sha256", "HEX", "The executable's digest [whatever the policy pins]"},
           taint_option(),
           {"-X,--request", "METHOD", "The method [GET, or POST with a body]"},
           {"-H,--header", "HEADER", "'Name: value'; repeatable", any},
           {"-d,--data", "BODY", "The body"},
           {"url", "URL", "The request's URL", required}},
          explain};
}

}  // namespace postern
