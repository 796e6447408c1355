#include "filters/mcp/action.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/mcp/uri.hpp"

namespace postern::mcp {
namespace {

using Fault = std::optional<Refusal>;

// The schema wants an object. Some servers would fill its members from an array, by position. An
// empty array is how PHP and Lua write an empty object.
Fault check_object(json::Value value, std::string_view name) {
  if (!value || value.is_null() || value.is_object() || (value.is_array() && value.items().empty()))
    return std::nullopt;
  return malformed(fmt::format("{} must be an object", name));
}

Fault read_text(const Action& action, std::string_view key, std::optional<std::string_view>& text) {
  const auto value = action.params.find(key);
  if (!value) return value.error();
  if (!value->is_string())
    return malformed(fmt::format("{} needs a string in params.{}", action.method(), key));
  if (contains(value->text(), {"\0", 1}))
    return malformed(fmt::format("params.{} holds a NUL", key));
  if (!value->is_exact()) return malformed(fmt::format("params.{} has half a surrogate pair", key));
  text = value->text();
  return std::nullopt;
}

Fault read_tool(Action& action, const McpOptions& options) {
  if (auto fault = read_text(action, "name", action.tool)) return fault;
  if (is_tool_name(*action.tool, options)) return std::nullopt;
  return malformed(
      "a tool's name must be 1 to 128 letters, digits, '_', '.' and '-' (mcp.strict_tool_names)");
}

Fault read_uri(Action& action) {
  if (auto fault = read_text(action, "uri", action.uri)) return fault;
  return check_uri(*action.uri);
}

Fault read_listened_to(Action& action) {
  const auto filter = action.params.find("notifications");
  if (!filter) return filter.error();
  if (auto fault = check_object(*filter, "params.notifications")) return fault;
  const auto resources = filter->find("resourceSubscriptions");
  if (!resources) return resources.error();
  const auto not_a_list = [] { return malformed("resourceSubscriptions must be a list of URIs"); };
  if (*resources && !resources->is_null() && !resources->is_array()) return not_a_list();
  for (const json::Value uri : resources->items()) {
    if (!uri.is_string() || !uri.is_exact()) return not_a_list();
    if (auto fault = check_uri(uri.text())) return fault;
    action.listened_to.push_back(uri.text());
  }
  return std::nullopt;
}

Fault check_initialize(json::Value params) {
  const auto members = params.find_all({"protocolVersion", "capabilities", "clientInfo"});
  if (!members) return members.error();
  const auto& [version, capabilities, client] = *members;
  if (version.is_string() && capabilities.is_object() && client.is_object()) return std::nullopt;
  return malformed("initialize needs protocolVersion, capabilities and clientInfo in its params");
}

Fault read_revision(Action& action) {
  const auto meta = action.params.find("_meta");
  if (!meta) return meta.error();
  const auto revision = meta->find("io.modelcontextprotocol/protocolVersion");
  if (!revision) return revision.error();
  if (!*revision) return std::nullopt;
  if (!revision->is_string()) return malformed("the protocol version in _meta must be a string");
  action.revision = revision->text();
  return std::nullopt;
}

Fault read_params(Action& action, const McpOptions& options) {
  const std::string_view method = action.method();
  if (method == call_tool) return read_tool(action, options);
  if (method == "prompts/get") return read_text(action, "name", action.prompt);
  if (method == "resources/read" || method == "resources/subscribe") return read_uri(action);
  if (method == listen) return read_listened_to(action);
  if (method == "initialize") return check_initialize(action.params);
  return std::nullopt;
}

}  // namespace

Result<Action> Action::read(const jsonrpc::Message& message, const McpOptions& options) {
  if (message.id && !message.id.is_string() && !message.id.is_integer())
    return malformed("an MCP request's id must be a string or an integer");
  const auto params = message.whole.find("params");
  if (!params) return params.error();
  if (auto fault = check_object(*params, "params")) return std::move(*fault);
  Action action{message, *params};
  if (auto fault = read_params(action, options)) return std::move(*fault);
  if (auto fault = read_revision(action)) return std::move(*fault);
  return action;
}

bool is_tool_name(std::string_view name, const McpOptions& options) {
  return !options.strict_tool_names ||
         (!name.empty() && name.size() <= 128 && is_alnum_or(name, "_.-"));
}

}  // namespace postern::mcp
