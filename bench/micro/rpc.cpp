#include <benchmark/benchmark.h>
#include <fmt/core.h>
#include <simdjson.h>

#include "advisor/offline.hpp"
#include "bench/micro/bodies.hpp"
#include "config/load_policy.hpp"

namespace postern {
namespace {

constexpr std::string_view policy_text = R"(
network_policies:
  bench:
    binaries: [/usr/bin/node]
    endpoints:
      - host: mcp.example.test
        port: 443
        protocol: mcp
        rules:
          - allow: {method: initialize}
          - allow: {method: tools/list}
          - allow: {method: tools/call, tool: create_issue, arguments: {owner: acme}}
        deny_rules: [{method: tools/call, tool: "delete_*"}]
      - host: rpc.example.test
        port: 443
        protocol: json-rpc
        rules: [allow: {method: tools/call, arguments: {arguments.owner: acme}}]
      - {host: git.example.test, port: 443, access: full, git: {push: {refs: ["refs/heads/a/*"]}}}
)";

const std::string call_start =
    R"({"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"_meta":{"progressToken":7},)"
    R"("name":"create_issue","arguments":{"owner":"acme","repo":"app","title":"A fault",)"
    R"("labels":["bug","agent"],"body":")";
const std::string call_end = R"("}}})";
const Shape one_call{call_start, R"(A line of an issue, as an agent would write it.\n)", call_end};
const Shape batch{"[", call_start + call_end + ",", call_start + call_end + "]"};
const Shape refs{"", fmt::format("0064{0:a<40} {0:b<40} refs/heads/a/x", ""), "0000"};

// What the server does for each request of a connection that it has admitted.
void judge_body(benchmark::State& state, const char* host, const char* path, const Shape& shape) {
  Diagnostics diagnostics;
  const Workload workload{{}, parse_policy(policy_text, diagnostics)};
  const auto admission = std::make_shared<const ConnectionAdmission>(
      Applicant{std::make_shared<Snapshot>(),
                &workload,
                nullptr,
                {.identity = Caller::Identity::known, .binary = "/usr/bin/node"}},
      Authority{host, 443}, true, nullptr);
  BufferedBody body{shape.text(state), true};
  Request request{{}, "POST", path, host};
  request.set_body_length(body.bytes.size());
  request.headers.add("content-type", "application/json");
  request.headers.add("accept", "application/json, text/event-stream");
  request.headers.add("mcp-session-id", "5c0f0e0a-6f0b-4a59-9d3c-1f2e3d4c5b6a");
  request.headers.add("mcp-protocol-version", &shape == &batch ? "2025-03-26" : "2025-11-25");
  const Services services;
  NoExchange exchange;
  for (auto _ : state) {
    StreamInfo info;
    Driver driver(admission, {request, body, info, services, exchange});
    if (!std::holds_alternative<Allowed>(driver.authorize())) state.SkipWithError("refused");
  }
}

// At its fastest: the parser is reused, and the text has its padding.
void bare_simdjson(benchmark::State& state) {
  const simdjson::padded_string text(one_call.text(state));
  simdjson::dom::parser parser;
  for (auto _ : state) {
    if (parser.parse(text).error() != simdjson::SUCCESS) state.SkipWithError("invalid");
  }
}
BENCHMARK(bare_simdjson)->Arg(1 << 10);

BENCHMARK_CAPTURE(judge_body, mcp_call, "mcp.example.test", "/mcp", one_call)->Apply(sizes);
BENCHMARK_CAPTURE(judge_body, mcp_batch, "mcp.example.test", "/mcp", batch)->Apply(sizes);
BENCHMARK_CAPTURE(judge_body, json_rpc_call, "rpc.example.test", "/", one_call)->Apply(sizes);
BENCHMARK_CAPTURE(judge_body, json_rpc_batch, "rpc.example.test", "/", batch)->Apply(sizes);
BENCHMARK_CAPTURE(judge_body, git_refs, "git.example.test", "/a/git-receive-pack", refs)
    ->Apply(sizes);

}  // namespace
}  // namespace postern
