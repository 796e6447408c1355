#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include "advisor/offline.hpp"
#include "bench/micro/bodies.hpp"
#include "config/load_policy.hpp"
#include "filters/http/websocket_frame.hpp"

namespace postern {
namespace {

constexpr std::string_view policy_text = R"(
network_policies:
  bench:
    binaries: [/usr/bin/gh]
    endpoints:
      - host: api.example.test
        port: 443
        protocol: graphql
        rules:
          - allow: &rule {operation_type: mutation, fields: [post], arguments: {input.to: "acme/*"}}
      - {host: ws.example.test, port: 443, protocol: websocket, access: read-write}
      - host: graphql-ws.example.test
        port: 443
        protocol: websocket
        rules: [{allow: {method: GET, path: /}}, {allow: *rule}]
)";

void decide_on(benchmark::State& state, std::string_view host, const Shape& shape) {
  Diagnostics diagnostics;
  const auto snapshot = std::make_shared<Snapshot>();
  const Workload workload{{}, parse_policy(policy_text, diagnostics)};
  Probe probe{.caller = {.identity = Caller::Identity::known, .binary = "/usr/bin/gh"},
              .method = host == "api" ? "POST" : "WEBSOCKET_TEXT",
              .url = fmt::format("https://{}.example.test/", host),
              .body = shape.text(state)};
  probe.headers.add("Content-Type", "application/json");
  for (auto _ : state) {
    if (decide_offline(snapshot, workload, probe)->info.decision() != Decision::allow)
      state.SkipWithError("refused");
  }
}

const std::string prose = "A line of a comment, as a person would write it. ";
const std::string with_variables = R"({"query": "mutation($i: In!) { post(input: $i) { id } }", )"
                                   R"("variables": {"i": {"to": "acme/app", "text": ")";
const std::string with_literal = R"({"query": "mutation { post(input: {to: \"acme/app\", text: \")";
const std::string member = with_variables + "short\"}}}";

BENCHMARK_CAPTURE(decide_on, graphql_variable, "api", Shape{with_variables, prose, R"("}}})"})
    ->Apply(sizes);
BENCHMARK_CAPTURE(decide_on, graphql_literal, "api", Shape{with_literal, prose, R"(\"}) }"})"})
    ->Apply(sizes);
BENCHMARK_CAPTURE(decide_on, graphql_batch, "api", Shape{"[", member + ",", member + "]"})
    ->Apply(sizes);
BENCHMARK_CAPTURE(decide_on, graphql_message, "graphql-ws",
                  Shape{R"({"type": "subscribe", "id": "1", "payload": )" + with_variables, prose,
                        R"("}}}})"})
    ->Apply(sizes);
BENCHMARK_CAPTURE(decide_on, websocket_text, "ws", Shape{"", prose, ""})->Apply(sizes);

// What the server does besides judging: find the frame, unmask it, and write it again.
void websocket_frame(benchmark::State& state) {
  using namespace websocket;
  constexpr Mask mask{1, 2, 3, 4};
  std::string wire;
  append_frame(wire, Opcode::text, std::string(static_cast<std::size_t>(state.range()), 'x'), mask);
  for (auto _ : state) {
    std::string_view input = wire;
    std::string text(FrameReader().next(input).value().payload);
    apply_mask(text, mask);
    std::string out;
    append_frame(out, Opcode::text, text, mask);
    benchmark::DoNotOptimize(out);
  }
}
BENCHMARK(websocket_frame)->Apply(sizes);

}  // namespace
}  // namespace postern
