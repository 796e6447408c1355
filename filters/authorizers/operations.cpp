#include "filters/authorizers/operations.hpp"

#include <algorithm>
#include <vector>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "config/inference.hpp"
#include "filters/authorizers/body_start.hpp"
#include "filters/authorizers/graphql_operations.hpp"
#include "filters/git/commands.hpp"
#include "filters/jsonrpc/messages.hpp"

namespace postern::authorizers {
namespace {

constexpr NeedBody more_of_the_push{Endpoint::default_max_body_bytes,
                                    "the ref commands of a push, for an authorizer", true};

// MCP's `name` and `arguments` are lifted out of `params`, once no other spelling stands beside
// them.
std::optional<Refusal> add_rpc(const jsonrpc::Message& message, bool is_mcp,
                               boost::json::array& operations) {
  if (message.is_response()) return std::nullopt;
  const auto params = message.whole.find("params");
  if (!params) return params.error();
  if (auto refusal = check_keys(*params)) return refusal;
  boost::json::object operation{{"method", message.method}};
  if (is_mcp && (message.method == "tools/call" || message.method == "prompts/get")) {
    const auto members = params->find_all({"name", "arguments"});
    if (!members) return members.error();
    const auto [name, arguments] = *members;
    operation[message.method == "tools/call" ? "tool" : "prompt"] = name.text();
    operation["arguments"] =
        arguments && !arguments.is_null() ? json::copy_of(arguments) : boost::json::object();
  } else if (*params) {
    operation["params"] = json::copy_of(*params);
  }
  operations.push_back(std::move(operation));
  return std::nullopt;
}

Step add_batch(const Call& call, bool is_mcp, boost::json::array& operations) {
  WholeBody body;
  if (Step step = jsonrpc::read_body(call, body); !continues(step)) return step;
  if (body.text().empty()) return Continue{};
  const auto batch = jsonrpc::Batch::parse(body.text());
  if (!batch) return batch.error();
  for (const jsonrpc::Message& message : batch->messages) {
    if (auto refusal = add_rpc(message, is_mcp, operations)) return std::move(*refusal);
  }
  return Continue{};
}

Step add_push(const Call& call, boost::json::array& operations) {
  // The commands are nearly always short, and a pack may follow them.
  for (std::size_t limit = 4096;; limit = std::min(4 * limit, more_of_the_push.limit)) {
    const BodyStart start = BodyStart::of(call, limit);
    git::CommandReader reader;
    if (auto refusal = reader.read(start.text)) return std::move(*refusal);
    if (reader.is_complete()) {
      if (reader.commands().size() * join(reader.options(), "    ").size() > more_of_the_push.limit)
        return too_large(more_of_the_push);
      const boost::json::array options(reader.options().begin(), reader.options().end());
      for (const git::Command& command : reader.commands()) {
        const char* action = command.deletes() ? "delete" : command.creates() ? "create" : "update";
        operations.push_back(boost::json::object{{"ref", command.ref},
                                                 {"action", action},
                                                 {"old", command.old_id},
                                                 {"new", command.new_id}});
        if (!options.empty()) operations.back().as_object()["options"] = options;
      }
      return Continue{};
    }
    if (start.text.size() == more_of_the_push.limit) return too_large(more_of_the_push);
    if (start.text.size() == limit) continue;
    if (call.body.is_whole) return malformed("the push's ref commands cannot be read");
    return more_of_the_push;
  }
}

// The names that OpenAI, Anthropic and Gemini give.
void add_tool_names(json::Value tool, boost::json::array& names) {
  for (const json::Value name : {tool["name"], tool["function"]["name"], tool["type"]}) {
    if (name.is_string()) return names.push_back(boost::json::value(name.text()));
  }
  for (const json::Member member : tool.members()) {
    if (!member.value.is_array()) names.push_back(boost::json::value(member.key));
    for (const json::Value declared : member.value.items()) add_tool_names(declared, names);
  }
}

}  // namespace

std::optional<Refusal> check_keys(json::Value value) {
  std::vector<std::string_view> keys;
  for (const json::Member member : value.members()) {
    keys.push_back(member.key);
    if (auto refusal = check_keys(member.value)) return refusal;
  }
  std::ranges::sort(keys);
  if (std::ranges::adjacent_find(keys) != keys.end())
    return malformed("a JSON object repeats a key, so an authorizer cannot be told what it says");
  for (const json::Value item : value.items()) {
    if (auto refusal = check_keys(item)) return refusal;
  }
  return std::nullopt;
}

Step add_operations(const Call& call, boost::json::array& operations) {
  if (call.kind == FlowKind::tunnel || call.served_by != nullptr) return Continue{};
  if (call.request.has_body && git::is_push_path(call.target.path))
    return add_push(call, operations);
  const Endpoint* endpoint = call.selection.endpoint;
  if (endpoint == nullptr) return Continue{};
  if (endpoint->protocol == Protocol::graphql) return add_graphql_request(call, operations);
  if (endpoint->protocol == Protocol::mcp || endpoint->protocol == Protocol::json_rpc)
    return add_batch(call, endpoint->protocol == Protocol::mcp, operations);
  return Continue{};
}

std::optional<Refusal> add_model_call(const Call& call, boost::json::array& operations) {
  const StreamInfo& info = call.info;
  if (info.protocol != "inference") return std::nullopt;
  const std::string_view requested = info.text_of("requested_model");
  boost::json::object operation{
      {"api", cut(info.operation, ' ').first},
      {"route", info.text_of("route")},
      {"model", info.text_of("model")},
      {"requested_model", requested.empty() ? info.text_of("model") : requested}};
  boost::json::object parameters;
  boost::json::array tools;
  WholeBody body;
  const NeedBody need{call.snapshot.settings.inference->max_body_bytes, "inference.max_body_bytes"};
  if (continues(body.read(call, need)) && !body.text().empty()) {
    const auto document = json::Document::parse(body.text());
    if (!document) return document.error();
    if (auto refusal = check_keys(document->root())) return refusal;
    // No text, since the prompt is shown only up to `body`.
    for (const auto [key, value] : document->root().members()) {
      if (value.is_number() || value.kind() == json::Kind::boolean)
        parameters[key] = json::copy_of(value);
    }
    for (const json::Value tool : document->root()["tools"].items()) add_tool_names(tool, tools);
  }
  operation["parameters"] = std::move(parameters);
  operation["tools"] = std::move(tools);
  operations.push_back(std::move(operation));
  return std::nullopt;
}

}  // namespace postern::authorizers
