#include "filters/websocket/websocket.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>
#include <openssl/sha.h>
#include <simdjson.h>

#include "base/text.hpp"
#include "filters/chain.hpp"
#include "filters/enforce.hpp"
#include "filters/refusal_reply.hpp"
#include "filters/upgrade/session.hpp"

namespace postern {
namespace {

constexpr std::string_view extensions_header = "sec-websocket-extensions";

// Sixteen bytes in base64.
bool is_key(std::string_view key) {
  return key.size() == 24 && key.ends_with("==") && is_alnum_or(key.substr(0, 22), "+/");
}

// RFC 6455, section 4.2.1.
std::optional<Refusal> check_handshake(const Request& request) {
  const auto only = [&](std::string_view name) {
    return request.headers.count(name) == 1 ? *request.headers.get(name) : std::string_view();
  };
  if (!request.is_websocket())
    return malformed("this is a websocket endpoint, and the request is not a WebSocket upgrade");
  if (only("sec-websocket-version") != "13") return malformed("Sec-WebSocket-Version must be 13");
  if (!is_key(only("sec-websocket-key"))) return malformed("Sec-WebSocket-Key is not valid");
  return std::nullopt;
}

// RFC 6455, section 4.1. Without this proof, the origin may not read the bytes as these frames.
bool accepts_key(const Request& request, const Response& response) {
  const auto key = request.headers.get("sec-websocket-key");
  if (!key) return false;
  const std::string text = std::string(*key) + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::array<char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
       reinterpret_cast<unsigned char*>(digest.data()));
  return response.headers.get("sec-websocket-accept") == base64({digest.data(), digest.size()});
}

class WebSocket : public Filter {
  Step decide(Call& call) override {
    if (auto refusal = check_handshake(call.request)) return std::move(*refusal);
    HttpFacts facts{call.request.method, call.target.path, call.target.query, true};
    const Verdict handshake = judge_http(call.selection, facts);
    facts.method = websocket_text_method;
    text_ = judge_http(call.selection, facts);
    return enforce(call, handshake);
  }

  // RFC 6455, section 4.4: a client that is refused learns which version to try.
  std::optional<Reply> format_error(const Call& call, const Refusal& refusal) override {
    Reply reply = refusal_reply(call.request, refusal, call.info.policy(), call.id);
    if (refusal.reason == Reason::malformed_request)
      reply.head.headers.add("Sec-WebSocket-Version", "13");
    return reply;
  }

  bool reads_messages(const Call& /*call*/) const override { return true; }

  MessageStep authorize_message(Call& call, Message& message) override {
    const bool is_left_to_graphql =
        call.selection.endpoint->graphql.over_websocket && text_.kind != Verdict::Kind::denied;
    if (is_left_to_graphql) return Continue{};
    const std::string_view kind =
        message.is_text ? "a text message" : "a binary message (method: WEBSOCKET_TEXT)";
    const auto what = text_.passes() ? "" : fmt::format("{} to {}", kind, call.target.path);
    if (auto refusal = enforce(call, message.info, text_, what)) return Close{std::move(*refusal)};
    return Continue{};
  }

  Verdict text_;  // The same for every message.
};

class Frames : public Filter {
  // A body, as with Docker's `Upgrade: tcp`, must have ended before the other protocol begins.
  Step decide(Call& call) override {
    if (!call.request.has_body) return Continue{};
    if (!call.body_is_whole)
      return NeedBody{Endpoint::default_max_body_bytes, "the body of an upgrade"};
    call.request.set_body_length(call.body.size());
    call.request.headers.remove("trailer");
    return Continue{};
  }

  Step prepare(Call& call, Attempt& attempt) override {
    if (auto refusal = check_upgrade_is_unread(call)) return std::move(*refusal);
    if (!call.chain->reads_messages()) return Continue{};
    // Neither another protocol nor compressed messages could be read.
    attempt.edit_head().protocols = "websocket";
    attempt.edit_head().headers.remove(extensions_header);
    return Continue{};
  }

  ResponseStep on_response(Call& call, Attempt& attempt, Response& response,
                           BodyPipe& body) override {
    if (!response.is_upgrade) return Continue{};
    // RFC 9110, section 7.8.
    if (!list_has(attempt.head().protocols, response.protocols))
      return Refusal{Reason::upstream_protocol,
                     "the origin upgraded to a protocol that was not offered"};
    if (!response.is_websocket()) return Continue{};
    const bool is_read = call.chain->reads_messages();
    if (is_read && response.headers.has(extensions_header)) {
      return Refusal{Reason::upstream_protocol,
                     "the origin chose a WebSocket extension that was not offered"};
    }
    if (is_read && !accepts_key(attempt.head(), response))
      return Refusal{Reason::upstream_protocol, "the origin's Sec-WebSocket-Accept is not valid"};
    session_.emplace(websocket::Session{call});
    body.add<websocket::FromOrigin>(*session_);
    if (is_read) {
      attempt.body().add<websocket::FromClient>(*session_);
    } else {
      attempt.body().add<websocket::UntilClosed>(*session_);
    }
    return Continue{};
  }

  bool close_gracefully(Call& /*call*/, const Refusal& why) override {
    if (!session_ || !session_->origin_frames.is_between_frames()) return false;
    session_->close(CloseCode::service_restart, why);
    return true;
  }

  std::optional<websocket::Session> session_;
};

std::optional<Close> check_text(const Call& call, std::string_view text) {
  if (auto close = check_message_size(call, text.size())) return close;
  if (simdjson::validate_utf8(text)) return std::nullopt;
  return Close{malformed("a text message is not UTF-8"), CloseCode::invalid_text};
}

bool selects_websocket(const Call& call) {
  const Endpoint* endpoint = call.selection.endpoint;
  return endpoint != nullptr && endpoint->protocol == Protocol::websocket;
}

}  // namespace

std::unique_ptr<Filter> make_websocket_filter(const Call& call) {
  return selects_websocket(call) ? std::make_unique<WebSocket>() : nullptr;
}

std::unique_ptr<Filter> make_frames_filter(const Call& call) {
  return call.request.is_upgrade ? std::make_unique<Frames>() : nullptr;
}

std::optional<Refusal> check_upgrade_is_unread(const Call& call) {
  if (!call.request.is_upgrade || call.request.is_websocket() || !call.chain->reads_messages())
    return std::nullopt;
  constexpr std::string_view what = "an upgrade to a protocol other than WebSocket";
  if (const auto& stages = call.admission.middlewares; !stages.empty()) {
    return malformed(
        fmt::format("the middleware '{}' cannot read {}; list the host under its endpoints.exclude",
                    stages.front()->key, what));
  }
  const Endpoint* endpoint = call.selection.endpoint;
  if (endpoint != nullptr && endpoint->credentials.rewrite_websocket)
    return malformed(fmt::format("websocket_credential_rewrite cannot read {}", what));
  return Refusal{
      Reason::credential_misuse,
      fmt::format("a credential is bound here, so {} needs allow_uninspected_credentials", what)};
}

StreamInfo info_for_message(const Call& call, bool is_text) {
  StreamInfo info;
  info.verdict = {.endpoint = call.info.verdict.endpoint};
  info.protocol = call.info.protocol;
  info.method = is_text ? websocket_text_method : websocket_binary_method;
  info.path = call.info.path;
  return info;
}

std::optional<Close> check_message_size(const Call& call, std::uint64_t size) {
  const bool has_key = selects_websocket(call);
  const std::size_t limit =
      has_key ? call.selection.endpoint->max_body_bytes : Endpoint::default_max_body_bytes;
  if (size <= limit) return std::nullopt;
  return Close{{Reason::body_too_large,
                fmt::format("the message is over {} bytes, the most that is inspected{}", limit,
                            has_key ? " (graphql_max_body_bytes)" : "")},
               CloseCode::too_big};
}

MessageStep authorize_message(Call& call, Message& message) {
  message.info = info_for_message(call, message.is_text);
  auto close = check_text(call, message.text);
  if (!close) return call.chain->authorize_message(message);
  message.info.set_refusal(close->why);
  return std::move(*close);
}

}  // namespace postern
