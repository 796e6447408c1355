// Judges the handshake and each message on a `websocket` endpoint.
#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/enforce.hpp"
#include "filters/refusal_reply.hpp"
#include "filters/upgrade/messages.hpp"

namespace postern {
namespace {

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

class WebSocket : public Filter {
  AuthorizeStep authorize(const Call& call) override {
    if (auto refusal = check_handshake(call.request)) return std::move(*refusal);
    HttpFacts facts{call.request.method, call.target.path, call.target.query, true};
    const Verdict handshake = judge_http(call.selection, facts);
    facts.method = websocket_text_method;
    text_ = judge_http(call.selection, facts);
    return enforce(call, handshake);
  }

  // RFC 6455, section 4.4: a client that is refused learns which version to try.
  std::optional<Reply> format_error(const Call& call, const Refusal& refusal) override {
    Reply reply = refusal_reply(call.request, {refusal, call.info.policy(), call.id});
    if (refusal.reason == Reason::malformed_request)
      reply.head.headers.add("Sec-WebSocket-Version", "13");
    return reply;
  }

  MessageStep authorize_message(const Call& call, Message& message) override {
    const bool is_left_to_graphql =
        call.selection.endpoint->graphql.over_websocket && text_.kind != Verdict::Kind::denied;
    if (is_left_to_graphql && text_.ask == nullptr) return Continue{};
    Verdict verdict = text_;
    if (is_left_to_graphql) verdict.kind = Verdict::Kind::allowed;
    const std::string_view kind =
        message.is_text ? "a text message" : "a binary message (method: WEBSOCKET_TEXT)";
    const bool is_plain = verdict.passes() && verdict.ask == nullptr;
    const auto what = is_plain ? "" : fmt::format("{} to {}", kind, call.target.path);
    if (auto refusal = enforce(call, message.info, verdict, what))
      return Close{std::move(*refusal)};
    return Continue{};
  }

  Verdict text_;  // The same for every message.
};

class Factory final : public FilterFactory {
  bool has_part(const Context& context) const override {
    return context.admission.has(Protocol::websocket);
  }

  std::unique_ptr<Filter> make(const Call& call) const override {
    return selects_websocket(call) ? std::make_unique<WebSocket>() : nullptr;
  }
  bool reads_messages(const Call& call) const override { return selects_websocket(call); }
};

}  // namespace

const FilterFactory& websocket_filter() {
  static const Factory factory;
  return factory;
}

}  // namespace postern
