#include "filters/refusal_reply.hpp"

#include <fmt/core.h>

#include "base/percent_encode.hpp"
#include "base/text.hpp"
#include "filters/git/replies.hpp"
#include "filters/jsonrpc/error_reply.hpp"

namespace postern {
namespace {

// A response of trailers only, which gRPC-Web reads too. Clients make UNAVAILABLE of a 502 or 504.
std::optional<Reply> grpc_reply(const Request& request, const Refusal& refusal) {
  const std::string type = lowercase(request.headers.get("content-type").value_or(""));
  if (!is_denial(refusal.reason) || !type.starts_with("application/grpc")) return std::nullopt;
  // Clients drop a response whose metadata passes 8 KiB.
  constexpr std::size_t max_sentence_bytes = 1024;
  std::string message;
  append_percent_encoded(message, client_message(refusal).substr(0, max_sentence_bytes),
                         [](char c) { return is_ascii(c) && c != '%'; });
  const bool is_web = type.starts_with("application/grpc-web");
  Reply reply = Reply::of(200, is_web ? "application/grpc-web" : "application/grpc", "");
  reply.head.headers.add("grpc-status", "7");  // PERMISSION_DENIED
  reply.head.headers.add("grpc-message", trim(message));
  return reply;
}

bool is_mcp_call(const Request& request) {
  return request.method == "POST" && request.headers.has("mcp-protocol-version");
}

Reply json_reply(const Refusal& refusal, std::string_view policy, std::uint64_t id) {
  std::string sentence;
  append_json_string(sentence, client_message(refusal));
  // Some clients show only `error`, and some only `message`.
  return Reply::of(status_of(refusal.reason), "application/json",
                   fmt::format("{{\"error\": {0}, \"message\": {0}, {1}}}\n", sentence,
                               refusal_members(refusal, policy, id)));
}

}  // namespace

std::string format_id(std::uint64_t id) { return fmt::format("{:016x}", id); }

std::string client_message(const Refusal& refusal) {
  return "postern: " + printable(refusal.message);
}

std::string refusal_members(const Refusal& refusal, std::string_view policy, std::uint64_t id) {
  std::string members = fmt::format(R"("reason": "{}")", name_of(refusal.reason));
  if (!policy.empty()) append_json_string(members += R"(, "policy": )", policy);
  return members + fmt::format(R"(, "id": "{}")", format_id(id));
}

Reply refusal_reply(const Request& request, const Refusal& refusal, std::string_view policy,
                    std::uint64_t id) {
  auto reply = grpc_reply(request, refusal);
  if (!reply) reply = git::refusal_reply(request, refusal);
  if (!reply && is_denial(refusal.reason) && is_mcp_call(request))
    reply = jsonrpc::error_reply_without_id(refusal, policy, id);
  return with_reason(reply ? std::move(*reply) : json_reply(refusal, policy, id), refusal);
}

Reply with_reason(Reply reply, const Refusal& refusal) {
  reply.head.headers.set("X-Postern-Reason", name_of(refusal.reason));
  // apt, pip and Python's libraries show nothing but the phrase.
  if (reply.head.status >= 400) {
    reply.head.reason_phrase =
        fmt::format("{} by postern ({})", is_denial(refusal.reason) ? "Refused" : "Not delivered",
                    name_of(refusal.reason));
  }
  return reply;
}

}  // namespace postern
