// What holds for every message of a WebSocket that is read.
#pragma once

#include "filters/step.hpp"

namespace postern {

// What rules, cases and the audit log call a client's text message.
constexpr std::string_view websocket_text_method = "WEBSOCKET_TEXT";
// Rules do not name this one: a binary message needs what text needs.
constexpr std::string_view websocket_binary_method = "WEBSOCKET_BINARY";

bool selects_websocket(const Call& call);
std::size_t max_message_bytes(const Call& call);
StreamInfo info_for_message(const Call& call, bool is_text);
std::optional<Close> check_message_size(const Call& call, std::uint64_t size);

}  // namespace postern
