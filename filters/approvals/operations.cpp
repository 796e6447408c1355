#include "filters/approvals/operations.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/credentials/sigv4.hpp"
#include "filters/http/charset.hpp"
#include "filters/jsonrpc/messages.hpp"
#include "filters/operation.hpp"
#include "filters/whole_body.hpp"

namespace postern::approvals {
namespace {

constexpr std::size_t max_shown_bytes = 4000;
constexpr std::size_t max_operations = 64;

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

// `identity` is what makes it the same request, beside the items. Without one, nothing does.
Operations summarised(Operations read, std::optional<std::string_view> identity) {
  if (identity)
    read.digest = sigv4::sha256_hex(sigv4::sha256_hex(*identity) + join(read.items, ","));
  read.arguments = shown(read.arguments);
  if (read.items.size() > max_operations) {
    read.items.resize(max_operations);
    read.items.emplace_back("(more)");
    read.is_exact = true;
  }
  return read;
}

Operations known_by_arguments(Operations read) {
  const std::string identity = read.arguments;
  return summarised(std::move(read), identity);
}

// Nothing if it is damaged, or over the limit before or after decoding.
std::optional<std::string> decoded(const Request& head, std::string_view body, std::size_t limit) {
  const auto coding = coding_of(head.headers);
  if (!coding || body.size() > limit) return std::nullopt;
  if (*coding == Coding::identity || body.empty()) return std::string(body);
  auto text = decode_whole(*coding, body, {limit, ""});
  return text ? std::optional(std::move(*text)) : std::nullopt;
}

// False if it could be read in more than one way.
bool add_call(const jsonrpc::Message& message, Operations& read) {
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
  read.is_exact |= read.items.back() == "(more)" || name->text().size() > max_shown_bytes ||
                   (is_mcp && ((*params)["uri"] || message.method == "subscriptions/listen"));
  if (!read.is_exact) {
    read.rpc_method = message.method;
    read.rpc_name = name->text();
  }
  if (!read.arguments.empty()) read.arguments += ' ';
  // A client numbers its calls in `id`, and in MCP also in `_meta`.
  if (message.is_response() || !is_only_json_rpc(message)) {
    append_sorted(read.arguments, message.whole, "id");
  } else {
    append_sorted(read.arguments, *params, is_mcp ? "_meta" : "");
  }
  return true;
}

std::optional<Operations> read_rpc(const Request& head, std::string_view body, Protocol named,
                                   std::size_t limit) {
  const bool is_named = named != Protocol::rest;
  if (!head.has_body) {
    if (named != Protocol::mcp && (is_named || !has_mcp_headers(head))) return std::nullopt;
    const bool is_end = head.method == "DELETE";
    if (!is_end && !jsonrpc::opens_stream(head)) return std::nullopt;
    return Operations{"mcp", {is_end ? "(end)" : "(stream)"}};
  }
  const auto type = without_parameters(head.headers.get("content-type").value_or(""));
  if ((!is_named && !iequals(type, "application/json")) || head.is_upgrade ||
      json::check_charset(head.headers))
    return std::nullopt;
  const auto text = decoded(head, body, limit);
  if (!text) return std::nullopt;
  const auto batch = jsonrpc::Batch::parse(*text);
  if (!batch || (!is_named && !std::ranges::all_of(batch->messages, is_only_json_rpc)))
    return std::nullopt;
  const bool is_mcp =
      is_named ? named == Protocol::mcp : looks_like_mcp(head, batch->messages.front());
  Operations read{.protocol = is_mcp ? "mcp" : "json-rpc", .is_exact = batch->messages.size() > 1};
  for (const jsonrpc::Message& message : batch->messages) {
    if (!add_call(message, read)) return std::nullopt;
  }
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

ContentReader message_reader(const ReviewedFlow& flow) {
  Operations outline{.protocol = "websocket"};
  const bool is_graphql = !flow.info.operation.empty();
  if (is_graphql) read_graphql(flow, outline);
  return [outline, is_graphql, is_text = flow.message->is_text](std::string_view text) {
    Operations read = outline;
    if (!is_text) return summarised(std::move(read), std::nullopt);
    read.arguments = text;
    if (!is_graphql) return known_by_arguments(std::move(read));
    if (const auto document = json::Document::parse(text)) {
      read.arguments.clear();
      append_sorted(read.arguments, document->root(), "id");
    }
    return known_by_arguments(std::move(read));
  };
}

ContentReader body_reader(const ReviewedFlow& flow) {
  const Call& call = flow.call;
  const Endpoint* endpoint = call.selection.endpoint;
  const Protocol named = endpoint == nullptr ? Protocol::rest : endpoint->protocol;
  const bool may_be_rpc = named != Protocol::graphql && named != Protocol::websocket;
  Operations outline{.protocol = std::string(name_of(named)),
                     .is_exact = may_be_rpc && named != Protocol::rest};
  if (named == Protocol::graphql) read_graphql(flow, outline);
  return [outline, named, may_be_rpc, head = call.request, is_whole = call.body.is_whole,
          limit = endpoint == nullptr ? 0 : endpoint->max_body_bytes](std::string_view body) {
    if (!is_whole) return summarised(outline, std::nullopt);
    if (auto rpc = may_be_rpc ? read_rpc(head, body, named, limit) : std::nullopt)
      return known_by_arguments(std::move(*rpc));
    Operations read = outline;
    auto text = decoded(head, body, Endpoint::default_max_body_bytes);
    read.arguments =
        text && is_utf8(*text) ? std::move(*text) : fmt::format("({} bytes)", body.size());
    return summarised(std::move(read), body);
  };
}

}  // namespace

std::span<const std::string_view> mcp_session_operations() { return session_operations; }

std::string shown(std::string_view text) {
  if (text.size() <= max_shown_bytes) return printable(text);
  return fmt::format("{} ({} more bytes are not shown)", printable(text.substr(0, max_shown_bytes)),
                     text.size() - max_shown_bytes);
}

std::string_view content_of(const ReviewedFlow& flow) {
  if (flow.operation.is_known) return flow.operation.arguments;
  if (flow.message != nullptr) return flow.message->text;
  return flow.call.body.is_whole ? flow.call.body.bytes : std::string_view();
}

ContentReader reader_for(const ReviewedFlow& flow) {
  if (!flow.operation.is_known)
    return flow.message != nullptr ? message_reader(flow) : body_reader(flow);
  const Operations outline{flow.call.served_by != nullptr ? "inference" : "git",
                           flow.operation.items};
  return [outline](std::string_view arguments) {
    Operations read = outline;
    read.arguments = arguments;
    return summarised(std::move(read), arguments);
  };
}

void note_limited_arguments(const Selection& selection, Operations& read) {
  if (!read.rpc_method.empty())
    read.is_exact |= is_limited(selection, read.rpc_method, read.rpc_name);
}

}  // namespace postern::approvals
