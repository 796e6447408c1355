#include "filters/approvals/operations.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/jsonrpc/messages.hpp"
#include "filters/operation.hpp"

namespace postern::approvals {
namespace {

constexpr auto session_operations = std::to_array<std::string_view>(
    {"initialize", "server/discover", "notifications/initialized", "notifications/cancelled",
     "ping", "tools/list", "prompts/list", "resources/list", "resources/templates/list",
     "(response)", "(stream)", "(end)"});

// With its members in the order of their names, and without those named `left_out`.
void append_sorted(std::string& out, json::Value value, std::string_view left_out = {}) {
  if (value.is_array()) {
    out += '[';
    for (const json::Value item : value.items()) {
      if (out.back() != '[') out += ',';
      append_sorted(out, item);
    }
    out += ']';
  } else if (value.is_object()) {
    // Names that differ only in case keep their order, since some servers take the last.
    std::multimap<std::string, json::Member> members;
    for (const json::Member member : value.members()) {
      if (left_out.empty() || member.key != left_out)
        members.emplace(lowercase(member.key), member);
    }
    out += '{';
    for (const auto& [name, member] : members) {
      if (out.back() != '{') out += ',';
      out.append(json_string(member.key)).append(":");
      append_sorted(out, member.value);
    }
    out += '}';
  } else if (value) {
    out += value.json();
  }
}

std::string item_of(std::string_view verb, std::optional<std::string_view> name = std::nullopt) {
  OperationList item;
  item.add(verb, name);
  return std::move(item).text();
}

bool has_mcp_headers(const Request& request) {
  return request.headers.has("mcp-protocol-version") || request.headers.has("mcp-session-id");
}

// Anything more could be what a server that is no JSON-RPC server acts on.
bool is_only_json_rpc(const jsonrpc::Message& message) {
  for (const json::Member member : message.whole.members()) {
    if (!list_has("jsonrpc,id,method,params,result,error", member.key)) return false;
  }
  return message.whole["jsonrpc"].is_string();
}

bool looks_like_mcp(const Request& request, const jsonrpc::Message& first) {
  return has_mcp_headers(request) || first.whole["params"]["protocolVersion"] ||
         first.method.starts_with("tools/");
}

// Whether some allow rule would take this item with other arguments.
bool is_limited(const Selection& selection, std::string_view verb, std::string_view name) {
  const auto limits = [&](const Rule& rule) {
    if (rule.graphql) {
      return (!rule.arguments.empty() || rule.graphql->nested_fields) &&
             (!rule.graphql->fields || rule.graphql->fields->matches(name));
    }
    return rule.rpc && !rule.arguments.empty() &&
           (!rule.rpc->method || rule.rpc->method->matches(verb)) &&
           (!rule.rpc->tool || rule.rpc->tool->matches(name));
  };
  return std::ranges::any_of(selection.covering, [&](const Endpoint* endpoint) {
    return std::ranges::any_of(endpoint->allow, limits);
  });
}

// False if it could be read in more than one way.
bool add_call(const Call& call, const jsonrpc::Message& message, Operations& read) {
  const bool is_mcp = read.protocol == "mcp";
  const auto params = message.whole.find("params");
  const auto name = params ? params->find("name") : params;
  if (!name) return false;
  const bool is_named =
      is_mcp && (message.method == "tools/call" || message.method == "prompts/get");
  if (message.is_response()) {
    read.items.emplace_back("(response)");
  } else {
    read.items.push_back(
        item_of(message.method, is_named ? std::optional(name->text()) : std::nullopt));
  }
  read.is_exact |= is_limited(call.selection, message.method, name->text()) ||
                   read.items.back() == "(more)" ||
                   (is_mcp && ((*params)["uri"] || message.method == "subscriptions/listen"));
  if (!read.arguments.empty()) read.arguments += ' ';
  // A client numbers its calls in `id`, and in MCP also in `_meta`.
  if (message.is_response() || !is_only_json_rpc(message)) {
    append_sorted(read.arguments, message.whole, "id");
  } else {
    append_sorted(read.arguments, *params, is_mcp ? "_meta" : "");
  }
  return true;
}

std::optional<Operations> read_rpc(const Call& call, Protocol named) {
  const bool is_named = named != Protocol::rest;
  if (!call.request.has_body) {
    if (named != Protocol::mcp && (is_named || !has_mcp_headers(call.request))) return std::nullopt;
    const bool is_end = call.request.method == "DELETE";
    if (!is_end && !jsonrpc::opens_stream(call.request)) return std::nullopt;
    return Operations{"mcp", {is_end ? "(end)" : "(stream)"}, "", ""};
  }
  const auto type = without_parameters(call.request.headers.get("content-type").value_or(""));
  WholeBody body;
  if (call.selection.endpoint == nullptr || (!is_named && !iequals(type, "application/json")) ||
      !continues(jsonrpc::read_body(call, body)))
    return std::nullopt;
  const auto batch = jsonrpc::Batch::parse(body.text());
  if (!batch || (!is_named && !std::ranges::all_of(batch->messages, is_only_json_rpc)))
    return std::nullopt;
  const bool is_mcp =
      is_named ? named == Protocol::mcp : looks_like_mcp(call.request, batch->messages.front());
  Operations read{.protocol = is_mcp ? "mcp" : "json-rpc", .is_exact = batch->messages.size() > 1};
  for (const jsonrpc::Message& message : batch->messages) {
    if (!add_call(call, message, read)) return std::nullopt;
  }
  read.identity = read.arguments;
  return read;
}

// From "mutation Name {first second}; query {third}", as the GraphQL filter has noted it.
void read_graphql(const ReviewedFlow& flow, Operations& read) {
  for (const auto one : split(flow.info.operation, ';')) {
    const auto type = cut(trim(one), ' ').first;
    const auto fields = cut(one, '{').second;
    if (!fields.ends_with('}')) {
      read.items.clear();
      read.is_exact = true;
      return;
    }
    for (const auto field : split(fields.substr(0, fields.size() - 1), ' ')) {
      read.items.push_back(item_of(type, field));
      read.is_exact |= is_limited(flow.call.selection, type, field);
    }
  }
  read.is_exact |= read.items.empty();
}

void read_message(const Message& message, bool is_graphql, Operations& read) {
  read.protocol = "websocket";
  if (!message.is_text) return;
  read.arguments = message.text;
  if (const auto document = json::Document::parse(message.text); document && is_graphql) {
    read.arguments.clear();
    append_sorted(read.arguments, document->root(), "id");
  }
  read.identity = read.arguments;
}

void read_body(const Call& call, Operations& read) {
  if (!call.body.is_whole) return;
  read.identity = call.body.bytes;
  WholeBody body;
  const bool is_decoded = continues(body.read(call, {Endpoint::default_max_body_bytes, ""}));
  read.arguments = is_decoded && is_utf8(body.text())
                       ? std::string(body.text())
                       : fmt::format("({} bytes)", call.body.bytes.size());
}

}  // namespace

std::span<const std::string_view> mcp_session_operations() { return session_operations; }

Operations operations_of(const ReviewedFlow& flow) {
  const Call& call = flow.call;
  if (flow.operation.is_known) {
    return {call.served_by != nullptr ? "inference" : "git", flow.operation.items,
            flow.operation.arguments, flow.operation.arguments};
  }
  const Endpoint* endpoint = call.selection.endpoint;
  const Protocol named = endpoint == nullptr ? Protocol::rest : endpoint->protocol;
  Operations read{.protocol = std::string(name_of(named))};
  if (flow.message != nullptr) {
    const bool is_graphql = !flow.info.operation.empty();
    read_message(*flow.message, is_graphql, read);
    if (is_graphql) read_graphql(flow, read);
    return read;
  }
  if (named != Protocol::graphql && named != Protocol::websocket) {
    if (auto rpc = read_rpc(call, named)) return std::move(*rpc);
    read.is_exact = named != Protocol::rest;
  }
  if (named == Protocol::graphql) read_graphql(flow, read);
  read_body(call, read);
  return read;
}

}  // namespace postern::approvals
