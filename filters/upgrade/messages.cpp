#include "filters/upgrade/messages.hpp"

#include <fmt/core.h>

namespace postern {

bool selects_websocket(const Call& call) {
  const Endpoint* endpoint = call.selection.endpoint;
  return endpoint != nullptr && endpoint->protocol == Protocol::websocket;
}

StreamInfo info_for_message(const Call& call, bool is_text) {
  StreamInfo info;
  info.verdict = {.endpoint = call.info.verdict.endpoint};
  info.protocol = call.info.protocol;
  info.method = is_text ? websocket_text_method : websocket_binary_method;
  info.path = call.info.path;
  return info;
}

std::size_t max_message_bytes(const Call& call) {
  return selects_websocket(call) ? call.selection.endpoint->max_body_bytes
                                 : Endpoint::default_max_body_bytes;
}

std::optional<Close> check_message_size(const Call& call, std::uint64_t size) {
  const bool has_key = selects_websocket(call);
  const std::size_t limit = max_message_bytes(call);
  if (size <= limit) return std::nullopt;
  return Close{{Reason::body_too_large,
                fmt::format("the message is over {} bytes, the most that is inspected{}", limit,
                            has_key ? " (graphql_max_body_bytes)" : "")},
               CloseCode::too_big};
}

}  // namespace postern
