// --learn: what the policy would refuse is forwarded, and logged as `audit` in enough detail for
// `postern suggest`. The address rules and the credential rules still hold.
#include "base/json/json.hpp"
#include "base/text.hpp"
#include "config/default_endpoint.hpp"
#include "filters/decider.hpp"
#include "filters/graphql/graphql.hpp"
#include "filters/jsonrpc/jsonrpc.hpp"
#include "filters/mcp/mcp.hpp"

namespace postern {
namespace {

bool has_mcp_headers(const Headers& headers) {
  return headers.has("mcp-protocol-version") || headers.has("mcp-session-id");
}

Protocol guess_protocol(const Request& request, std::string_view body) {
  if (has_mcp_headers(request.headers)) return Protocol::mcp;
  const auto document = json::Document::parse(body);
  json::Value first = document ? document->root() : json::Value();
  if (!first.items().empty()) first = *first.items().begin();
  if (first["query"].is_string()) return Protocol::graphql;
  if (!first["jsonrpc"]) return Protocol::rest;
  const bool takes_events =
      contains(request.headers.get("accept").value_or(""), "text/event-stream");
  return takes_events || first["params"]["protocolVersion"] ? Protocol::mcp : Protocol::json_rpc;
}

// Where only the start of a body may be there. It errs towards a protocol.
Protocol suspect_protocol(const Request& request, const BufferedBody& body) {
  // This runs on the worker, and the review of a denial may have had all of a large body read.
  const auto start = std::string_view(body.bytes).substr(0, max_cheap_bytes);
  const bool is_whole = body.is_whole && start.size() == body.bytes.size();
  const auto type = without_parameters(request.headers.get("content-type").value_or(""));
  if (iequals(type, "application/graphql") || contains(start, R"("persistedQuery")"))
    return Protocol::graphql;
  if (is_whole || has_mcp_headers(request.headers)) return guess_protocol(request, start);
  if (contains(start, R"("jsonrpc")")) return Protocol::json_rpc;
  return contains(start, R"("query")") ? Protocol::graphql : Protocol::rest;
}

// Rules refuse nothing here, so a refusal means that the guess was wrong.
bool can_be_read(const Call& call) {
  const StreamInfo before = call.info;
  bool is_readable = false;
  for (const auto* factory : {&graphql_filter(), &jsonrpc_filter(), &mcp_filter()}) {
    if (const auto filter = factory->make(call)) is_readable = continues(filter->authorize(call));
  }
  call.info = before;
  return is_readable;
}

bool has_no_rule(const Call& call) {
  const Endpoint* selected = call.selection.endpoint;
  if (!call.is_inspected() || (selected != nullptr && selected->protocol != Protocol::rest))
    return false;
  const HttpFacts facts{call.request.method, call.target.path, call.target.query};
  return judge_http(call.selection, facts).kind == Verdict::Kind::no_rule;
}

class Factory final : public FilterFactory {
  bool has_part(const Context& context) const override { return context.workload.learn; }

  bool waives(const RefusedFlow& flow) const override { return flow.admission.workload->learn; }

  // A REST rule for such a path would allow every operation, so `suggest` must know.
  void describe_refused(const Request& request, const BufferedBody& body,
                        StreamInfo& info) const override {
    if (const Protocol suspect = suspect_protocol(request, body); suspect != Protocol::rest)
      info.set_field("looks_like", std::string(name_of(suspect)));
  }

  // Recognises MCP, JSON-RPC and GraphQL where no endpoint names them, so that their filters run.
  Step normalise(CallDraft draft) const override {
    const Call& call = draft.call;
    if (!call.workload.learn || !has_no_rule(call)) return Continue{};
    const auto type = without_parameters(call.request.headers.get("content-type").value_or(""));
    constexpr std::size_t limit = Endpoint::default_max_body_bytes;
    if (call.request.has_body) {
      if (!iequals(type, "application/json") || call.body.bytes.size() > limit) return Continue{};
      if (!call.body.is_whole) return NeedBody{limit + 1, "", true};
    }
    const Endpoint& guess = default_endpoint(guess_protocol(call.request, call.body.bytes));
    if (guess.protocol == Protocol::rest) return Continue{};
    const Selection before = std::exchange(draft.selection, {&guess, {&guess}});
    if (can_be_read(call)) {
      call.info.protocol = name_of(guess.protocol);
    } else {
      draft.selection = before;
    }
    return Continue{};
  }
};

}  // namespace

const FilterFactory& learn_filter() {
  static const Factory factory;
  return factory;
}

}  // namespace postern
