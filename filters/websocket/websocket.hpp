// WebSocket: the handshake, the client's messages, and the frames that carry them.
#pragma once

#include "filters/filter.hpp"

namespace postern {

// What rules, cases and the audit log call a client's text message.
constexpr std::string_view websocket_text_method = "WEBSOCKET_TEXT";
// Rules do not name this one: a binary message needs what text needs.
constexpr std::string_view websocket_binary_method = "WEBSOCKET_BINARY";

// Judges the handshake and each message on a `websocket` endpoint.
std::unique_ptr<Filter> make_websocket_filter(const Call& call);

// For any upgrade. After one to WebSocket, feeds the message hooks of the filters that read
// messages.
std::unique_ptr<Filter> make_frames_filter(const Call& call);

// Refuses an upgrade to another protocol where messages are read. Every filter must have decided.
std::optional<Refusal> check_upgrade_is_unread(const Call& call);

StreamInfo info_for_message(const Call& call, bool is_text);
std::optional<Close> check_message_size(const Call& call, std::uint64_t size);

// The decision on one message, in the server and offline alike. It fills `message.findings`.
MessageStep authorize_message(Call& call, Message& message);

}  // namespace postern
