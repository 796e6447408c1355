#include "filters/jsonrpc/messages.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "filters/http/charset.hpp"
#include "filters/http/event_reader.hpp"

namespace postern::jsonrpc {
namespace {

Result<Message> read_message(json::Value value) {
  if (!value.is_object()) return malformed("a JSON-RPC message must be an object");
  const auto members = value.find_all({"jsonrpc", "id", "method", "result", "error"});
  if (!members) return members.error();
  const auto& [version, id, method, result, error] = *members;
  if (version.text() != "2.0") return malformed(R"(a JSON-RPC message needs "jsonrpc": "2.0")");
  if (!method) {
    if (id && bool(result) != bool(error)) return Message{value, id};
    return malformed("a JSON-RPC message needs a method, or an id and one of result and error");
  }
  if (result || error) return malformed("a JSON-RPC message is both a call and a response");
  // A server written in C would end the name at a NUL, and run a method that was not judged.
  if (method.text().empty() || contains(method.text(), {"\0", 1}))
    return malformed("a JSON-RPC method must be a string, not empty and without NUL");
  if (!method.is_exact()) return malformed("the JSON-RPC method has half a surrogate pair");
  return Message{value, id, method.text()};
}

}  // namespace

Result<Batch> Batch::parse(std::string_view text) {
  if (text.empty()) return malformed("this endpoint takes JSON-RPC, and the request has no body");
  auto document = json::Document::parse(text);
  if (!document) return document.error();
  Batch batch{std::move(*document)};
  const json::Value root = batch.document.root();
  if (!root.is_array()) {
    const auto message = read_message(root);
    if (!message) return message.error();
    batch.messages.push_back(*message);
  }
  for (const json::Value item : root.items()) {
    const auto message = read_message(item);
    if (!message) return message.error();
    batch.messages.push_back(*message);
  }
  if (batch.messages.empty()) return malformed("the JSON-RPC batch is empty");
  return batch;
}

Step read_body(const Call& call, WholeBody& body) {
  if (call.request.is_upgrade)
    return malformed(
        "JSON-RPC over a WebSocket or another protocol cannot be judged, so the upgrade is "
        "refused");
  if (auto refusal = json::check_charset(call.request.headers)) return std::move(*refusal);
  const Endpoint& endpoint = *call.selection.endpoint;
  return body.read(call, {endpoint.max_body_bytes, endpoint.protocol == Protocol::mcp
                                                       ? "mcp.max_body_bytes"
                                                       : "json_rpc.max_body_bytes"});
}

bool opens_stream(const Request& request) {
  if (request.method != "GET") return false;
  for (const auto [name, value] : request.headers) {
    if (iequals(name, "accept") && std::ranges::any_of(split(value, ','), is_event_stream))
      return true;
  }
  return false;
}

}  // namespace postern::jsonrpc
