// Any upgrade. After one to WebSocket, it turns frames into messages for the filters that read
// them.
#include <array>

#include <fmt/core.h>
#include <openssl/sha.h>
#include <simdjson.h>

#include "base/text.hpp"
#include "filters/upgrade/messages.hpp"
#include "filters/upgrade/session.hpp"

namespace postern {
namespace {

constexpr std::string_view extensions_header = "sec-websocket-extensions";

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

std::optional<Refusal> check_upgrade_is_unread(const Call& call) {
  if (call.request.is_websocket() || !call.messages.are_read()) return std::nullopt;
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

class Upgrade : public Filter {
  // A body, as with Docker's `Upgrade: tcp`, must have ended before the other protocol begins.
  AuthorizeStep authorize(const Call& call) override {
    constexpr NeedBody whole{Endpoint::default_max_body_bytes, "the body of an upgrade"};
    if (!call.body.is_whole || call.body.bytes.size() > whole.limit) return whole;
    if (auto refusal = check_upgrade_is_unread(call)) return std::move(*refusal);
    return Continue{};
  }

  Step prepare(const Call& call, Attempt& attempt) override {
    if (call.request.has_body) {
      attempt.edit_head().set_body_length(call.body.bytes.size());
      attempt.edit_head().headers.remove("trailer");
    }
    if (!call.messages.are_read()) return Continue{};
    // Neither another protocol nor compressed messages could be read.
    attempt.edit_head().protocols = "websocket";
    attempt.edit_head().headers.remove(extensions_header);
    return Continue{};
  }

  ResponseStep on_response(const Call& call, Attempt& attempt, Response& response,
                           BodyPipe& body) override {
    if (!response.is_upgrade) return Continue{};
    // RFC 9110, section 7.8.
    if (!list_has(attempt.head().protocols, response.protocols))
      return Refusal{Reason::upstream_protocol,
                     "the origin upgraded to a protocol that was not offered"};
    if (!response.is_websocket()) return Continue{};
    const bool is_read = call.messages.are_read();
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

  bool close_gracefully(const Call& /*call*/, const Refusal& why) override {
    if (!session_ || !session_->origin_frames.is_between_frames()) return false;
    session_->close(CloseCode::service_restart, why);
    return true;
  }

  std::optional<websocket::Session> session_;
};

class Factory final : public FilterFactory {
  std::unique_ptr<Filter> make(const Call& call) const override {
    return call.request.is_upgrade ? std::make_unique<Upgrade>() : nullptr;
  }

  std::optional<Close> normalise_message(const Call& call, Message& message) const override {
    message.info = info_for_message(call, message.is_text);
    if (auto close = check_message_size(call, message.text.size())) return close;
    if (simdjson::validate_utf8(message.text)) return std::nullopt;
    return Close{malformed("a text message is not UTF-8"), CloseCode::invalid_text};
  }

  // Whether frames are read was settled at the handshake.
  std::optional<Refusal> check_revoked(const Call& running, const Call& newer,
                                       const Destination* /*destination*/) const override {
    if (!running.request.is_upgrade || running.messages.are_read() || !newer.messages.are_read())
      return std::nullopt;
    return Refusal{Reason::no_rule_matched, "the policy now inspects this WebSocket's messages"};
  }
};

}  // namespace

const FilterFactory& upgrade_filter() {
  static const Factory factory;
  return factory;
}

}  // namespace postern
