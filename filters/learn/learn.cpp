#include "filters/learn/learn.hpp"

#include "base/json/json.hpp"
#include "base/text.hpp"
#include "config/load_policy.hpp"
#include "filters/graphql/graphql.hpp"
#include "filters/jsonrpc/jsonrpc.hpp"
#include "filters/mcp/mcp.hpp"

namespace postern {
namespace {

// An endpoint of this protocol with every default, which allows nothing and belongs to no entry.
const Endpoint& stand_in(Protocol protocol) {
  static const Entry nameless = [] {
    Diagnostics diagnostics;
    const auto policy =
        parse_policy(R"(network_policies: {defaults: {binaries: ["/**"], endpoints: [
        {host: rest.test, port: 1, protocol: rest, access: full},
        {host: graphql.test, port: 1, protocol: graphql, access: full},
        {host: mcp.test, port: 1, protocol: mcp, rules: [allow: {method: ping}]},
        {host: json-rpc.test, port: 1, protocol: json-rpc, rules: [allow: {method: ping}]}]}})",
                     diagnostics);
    Entry entry{.endpoints = policy->entries().front().endpoints};
    for (Endpoint& endpoint : entry.endpoints) {
      endpoint.entry = &nameless;
      endpoint.allow.clear();
    }
    return entry;
  }();
  return *std::find_if(nameless.endpoints.begin(), nameless.endpoints.end(),
                       [&](const Endpoint& one) { return one.protocol == protocol; });
}

bool has_mcp_headers(const Headers& headers) {
  return headers.has("mcp-protocol-version") || headers.has("mcp-session-id");
}

Protocol guess_protocol(const Call& call) {
  if (has_mcp_headers(call.request.headers)) return Protocol::mcp;
  const auto document = json::Document::parse(call.body);
  json::Value first = document ? document->root() : json::Value();
  if (!first.items().empty()) first = *first.items().begin();
  if (first["query"].is_string()) return Protocol::graphql;
  if (!first["jsonrpc"]) return Protocol::rest;
  const bool takes_events =
      contains(call.request.headers.get("accept").value_or(""), "text/event-stream");
  return takes_events || first["params"]["protocolVersion"] ? Protocol::mcp : Protocol::json_rpc;
}

// Rules refuse nothing here, so a refusal means that the guess was wrong.
bool can_be_read(Call& call) {
  const StreamInfo before = call.info;
  bool is_readable = false;
  for (const MakeFilter make : {make_graphql_filter, make_jsonrpc_filter, make_mcp_filter}) {
    if (const auto filter = make(call)) is_readable = continues(filter->decide(call));
  }
  call.info = before;
  return is_readable;
}

class Learn : public Filter {
  Step decide(Call& call) override {
    const auto type = without_parameters(call.request.headers.get("content-type").value_or(""));
    const bool is_json = iequals(type, "application/json");
    constexpr std::size_t limit = Endpoint::default_max_body_bytes;
    if (!call.body_is_whole) {
      if (!is_json || call.body.size() > limit) return Continue{};
      return NeedBody{limit + 1, "", true};
    }
    const Endpoint& guess = stand_in(guess_protocol(call));
    if (guess.protocol == Protocol::rest) return Continue{};
    const Selection before = std::exchange(call.selection, {&guess, {&guess}});
    if (can_be_read(call)) {
      call.info.protocol = name_of(guess.protocol);
    } else {
      call.selection = before;
    }
    return Continue{};
  }
};

}  // namespace

Result<Admission> admit_to_learn(const Policy& policy, const Authority& authority,
                                 Refusal refusal) {
  using enum Reason;
  if (refusal.reason != host_not_allowed && refusal.reason != binary_not_allowed &&
      refusal.reason != identity_unknown)
    return refusal;
  // Where other binaries may go, their endpoints say how requests are read.
  auto admission = admit(policy, {.identity = Caller::Identity::unchecked}, authority);
  if (!admission) {
    admission = Admission{.authority = authority,
                          .endpoints = {&stand_in(Protocol::rest)},
                          .middlewares = policy.middlewares_for(authority.host),
                          .addresses = {.allow_private = true},
                          .is_unlisted = true};
  }
  admission->waived = std::move(refusal);
  return admission;
}

std::unique_ptr<Filter> make_learn_filter(const Call& call) {
  const Endpoint* selected = call.selection.endpoint;
  if (!call.workload.learn || !call.is_inspected() ||
      (selected != nullptr && selected->protocol != Protocol::rest))
    return nullptr;
  const HttpFacts facts{call.request.method, call.target.path, call.target.query};
  if (judge_http(call.selection, facts).kind != Verdict::Kind::no_rule) return nullptr;
  return std::make_unique<Learn>();
}

}  // namespace postern
