// JSON-RPC and MCP: the calls that go out, and the lists of tools that come back. And event
// streams.
#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/http/escape.hpp"
#include "filters/http/event_reader.hpp"
#include "filters/inference/meter.hpp"
#include "test/fuzz/passage.hpp"

namespace postern::fuzz {
namespace {

const std::shared_ptr<const Snapshot>& snapshot() {
  static const auto made = snapshot_of(R"(
  - path: /rpc
    protocol: json-rpc
    rules: [allow: {method: pay}, allow: {method: get, arguments: {owner: acme}}]
    deny_rules: [{method: pay, arguments: {to: eve}}, {method: pay, arguments: {sum: "100"}}]
  - path: /mcp
    protocol: mcp
    rules:
      - allow: {method: initialize}
      - allow: {method: tools/list}
      - allow: {method: tools/call, tool: get, arguments: {owner: acme}}
      - allow: {method: tools/call, tool: "list*"}
      - allow: {method: resources/read, uri: "file:///docs/*"}
      - allow: {method: prompts/get, prompt: greet}
    deny_rules: [{method: tools/call, tool: list_keys}, {method: resources/read, uri: "file:///docs/key"}])");
  return made;
}

bool is_allowed_tool(std::string_view name) {
  const auto is_plain = [](char c) { return is_alnum(c) || c == '_' || c == '-'; };
  return name == "get" || (name.starts_with("list") && name != "list_keys" && name.size() <= 128 &&
                           std::ranges::all_of(name, is_plain));
}

// The values that a server finds under a key, where a list stands for each of its items.
std::vector<json::Value> values_at(json::Value value, std::string_view key, Dialect dialect) {
  if (!value.is_array())
    return key.empty() ? std::vector{value} : values_at(dialect.find(value, key), "", dialect);
  std::vector<json::Value> values;
  for (const json::Value item : value.items())
    std::ranges::copy(values_at(item, key, dialect), std::back_inserter(values));
  return values;
}

void check_owner(json::Value arguments, Dialect dialect) {
  const auto owners = values_at(arguments, "owner", dialect);
  require(!owners.empty(), "the call has the argument that its rule asks for");
  for (const json::Value owner : owners)
    require_equal(dialect.text(owner), "acme", "the argument is allowed");
}

void check_rpc_call(json::Value call, Dialect dialect) {
  const auto method = dialect.text(dialect.find(call, "method"));
  const auto params = dialect.find(call, "params");
  if (method == "get") return check_owner(params, dialect);
  require_equal(method, "pay", "the method is allowed");
  for (const json::Value to : values_at(params, "to", dialect))
    require(dialect.text(to) != "eve", "no spelling of a name gets past a deny rule");
  for (const json::Value sum : values_at(params, "sum", dialect)) {
    require(!sum.is_number() || std::strtod(sum.json().c_str(), nullptr) != 100,
            "no spelling of a number gets past a deny rule");
  }
}

void check_resource(std::string_view uri) {
  require(uri.starts_with("file:///docs/"), "the URI is allowed");
  for (const std::string& path : paths_read_in(cut(cut_at(uri, "//").second, '#').first))
    require(path.starts_with("/docs/") && path != "/docs/key", "the file is allowed");
}

void check_mcp_call(json::Value call, const Headers& headers, Dialect dialect) {
  if (!dialect.find(call, "method")) return;  // It answers the server.
  const auto method = dialect.text(dialect.find(call, "method"));
  const auto params = dialect.find(call, "params");
  const auto name = dialect.text(dialect.find(params, "name"));
  require_equal(headers.get("mcp-method").value_or(method), method,
                "a router sees the same method");
  if (method == "tools/call") {
    require(is_allowed_tool(name), "the tool is allowed");
    if (name == "get") check_owner(dialect.find(params, "arguments"), dialect);
  } else if (method == "resources/read") {
    check_resource(dialect.text(dialect.find(params, "uri")));
  } else if (method == "prompts/get") {
    require_equal(name, "greet", "the prompt is allowed");
  } else {
    require(method == "initialize" || method == "tools/list", "the method is allowed");
  }
}

void check_request(const Sent& sent) {
  Passage passage(snapshot(), sent);
  if (!passage.is_allowed()) {
    const Reply reply = passage.refusal_reply();
    return require(reply.head.headers.get("content-type") != "application/json" ||
                       json::Document::parse(reply.body),
                   "a refusal is valid JSON");
  }
  const Request& head = passage.forwarded_head();
  if (!head.has_body || head.headers.has("content-encoding")) return;
  const auto document = json::Document::parse(drain(passage.forwarded_body()));
  require(document.has_value(), "what is forwarded is JSON");
  for (const Dialect dialect : dialects) {
    for (const json::Value call : each_of(document->root())) {
      if (passage.info().protocol == "mcp") {
        check_mcp_call(call, head.headers, dialect);
      } else {
        check_rpc_call(call, dialect);
      }
    }
  }
}

// What the client gets of this answer to tools/list.
std::string filtered(std::string_view content_type, std::string_view body, Split split) {
  Passage passage(snapshot(), Sent::parse("POST /mcp\n\n"
                                          R"({"jsonrpc":"2.0","id":1,"method":"tools/list"})"));
  Response response{{.has_body = true}};
  response.headers.add("content-type", content_type);
  Arrival arrival(body, split);
  return drain(*passage.respond(response, arrival));
}

std::string tools_in(json::Value root, bool (*counts)(std::string_view name)) {
  std::string tools;
  for (const json::Value message : each_of(root)) {
    for (const auto tool : javascript.find(javascript.find(message, "result"), "tools").items())
      tools += counts(javascript.find(tool, "name").text()) ? tool.json() : "";
  }
  return tools;
}

void check_tools(std::string_view sent, std::string_view received) {
  const auto before = json::Document::parse(sent);
  if (!before) return;
  const auto after = json::Document::parse(received);
  require(after.has_value(), "JSON stays JSON");
  require_equal(tools_in(after->root(), [](std::string_view) { return true; }),
                tools_in(before->root(), is_allowed_tool), "just the allowed tools are listed");
}

// A request, or else the body of a response.
const FuzzTarget rpc("rpc", [](std::string_view input) {
  if (!input.empty() && is_alnum(input[0])) return check_request(Sent::parse(input));
  const std::string received = filtered("application/json", input, Split::anywhere);
  check_tools(input, received);
  if (json::Document::parse(input))
    require_equal(filtered("application/json", received, Split::whole), received, "once is enough");
});

struct Dispatched {
  std::string type;
  std::string data;
  bool operator==(const Dispatched&) const = default;
};

// The HTML standard, section 9.2.6, for a client that also acts on an unfinished last event.
std::vector<Dispatched> events_in(std::string_view stream) {
  if (stream.starts_with("\uFEFF")) stream.remove_prefix(3);
  const std::string text = replaced(replaced(stream, "\r\n", "\n"), "\r", "\n") + "\n\n";
  std::vector<Dispatched> events;
  Dispatched event;
  for (const auto line : split(text, '\n')) {
    auto [name, value] = cut(line, ':');
    if (value.starts_with(' ')) value.remove_prefix(1);
    if (name == "event") event.type = value;
    if (name == "data") event.data.append(value).append("\n");
    if (!line.empty()) continue;
    if (event.data.size() > 1)
      events.push_back({event.type, event.data.erase(event.data.size() - 1)});
    event = {};
  }
  return events;
}

std::vector<Dispatched> read_events(std::string_view stream, std::size_t limit, Split split) {
  std::vector<Dispatched> events;
  std::string raw;
  const auto note = [&](const Event& event) {
    raw += event.raw;
    require(event.is_oversized || event.raw.size() <= limit, "no more than the limit is held");
    if (!event.data.empty()) events.push_back({std::string(event.type), std::string(event.data)});
  };
  EventReader reader(limit);
  Arrival arrival(stream, split);
  for (auto piece = arrival.next(); !piece.empty(); piece = arrival.next()) {
    while (const auto event = reader.next(piece)) note(*event);
  }
  if (const auto last = reader.finish()) note(*last);
  require_equal(raw, stream, "every byte is in one event");
  return events;
}

// What a budget is charged for this reply of a model's backend.
std::string metered(std::string_view content_type, std::string_view body, Split split) {
  Headers headers;
  headers.add("content-type", content_type);
  inference::Meter meter(headers);
  Arrival arrival(body, split);
  for (auto piece = arrival.next(); !piece.empty(); piece = arrival.next()) meter.read(piece);
  meter.finish();
  return fmt::format("{} {} {} {}", meter.usage().input, meter.usage().output, meter.is_done(),
                     meter.is_unfinished());
}

const FuzzTarget events("events", [](std::string_view input) {
  const auto type = input.starts_with('\0')  ? "application/vnd.amazon.eventstream"
                    : input.starts_with('{') ? "application/json"
                                             : "text/event-stream";
  require_equal(metered(type, input, Split::anywhere), metered(type, input, Split::whole),
                "the split changes no count of tokens");

  const auto expected = events_in(input);
  for (const Split split : {Split::whole, Split::anywhere})
    require(read_events(input, input.size(), split) == expected, "a browser reads the same events");
  auto place = expected.begin();
  for (const Dispatched& event : read_events(input, 32, Split::anywhere)) {
    place = std::find(place, expected.end(), event);
    require(place++ != expected.end(), "no part of an oversized event passes for an event");
  }

  const auto received = events_in(filtered("text/event-stream", input, Split::anywhere));
  require(received.size() == expected.size(), "hiding tools neither adds nor drops an event");
  for (std::size_t index = 0; index < expected.size(); ++index) {
    require_equal(received[index].type, expected[index].type, "an event keeps its type");
    check_tools(expected[index].data, received[index].data);
  }
});

}  // namespace
}  // namespace postern::fuzz
