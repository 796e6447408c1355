#include "filters/jsonrpc/error_reply.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/jsonrpc/messages.hpp"
#include "filters/refusal_reply.hpp"

namespace postern::jsonrpc {
namespace {

// Each error is many times the size of the call that it answers.
constexpr std::size_t max_errors = 1000;
constexpr int invalid_request = -32600;

// JSON-RPC and MCP keep -32768 to -32000 for themselves, and clients act on some of those codes.
int code_of(Reason reason) {
  return reason == Reason::malformed_request ? invalid_request : status_of(reason);
}

std::string error_object(const Refusal& refusal, std::string_view policy, std::uint64_t id) {
  return fmt::format(R"({{"code": {}, "message": {}, "data": {{{}}}}})", code_of(refusal.reason),
                     json_string(client_message(refusal)), refusal_members(refusal, policy, id));
}

// The body is parsed again, so that a call that is allowed holds nothing for this.
std::string errors_for_calls(const Call& call, std::string_view error) {
  WholeBody body;
  if (!continues(read_body(call, body))) return "";
  const auto batch = Batch::parse(body.text());
  if (!batch || batch->messages.size() > max_errors) return "";
  std::vector<std::string> errors;
  for (const Message& message : batch->messages) {
    if (message.is_response() || !message.id) continue;
    errors.push_back(
        fmt::format(R"({{"jsonrpc": "2.0", "id": {}, "error": {}}})", message.id.json(), error));
  }
  if (errors.empty()) return "";
  return batch->is_array() ? fmt::format("[{}]", join(errors, ", ")) : errors.front();
}

}  // namespace

std::optional<Reply> error_reply(const Call& call, const Refusal& refusal, int status) {
  if (!is_denial(refusal.reason) || call.request.method != "POST") return std::nullopt;
  const std::string_view policy = call.info.policy();
  const std::string errors = errors_for_calls(call, error_object(refusal, policy, call.id));
  if (errors.empty()) return error_reply_without_id(refusal, policy, call.id);
  return Reply::of(status, "application/json", errors + "\n");
}

// No client can match this to a call, so it also has the members that any other refusal has.
Reply error_reply_without_id(const Refusal& refusal, std::string_view policy, std::uint64_t id) {
  return Reply::of(
      status_of(refusal.reason), "application/json",
      fmt::format(R"({{"jsonrpc": "2.0", "id": null, "error": {}, "message": {}, "reason": "{}"}})"
                  "\n",
                  error_object(refusal, policy, id), json_string(client_message(refusal)),
                  name_of(refusal.reason)));
}

}  // namespace postern::jsonrpc
