#include "filters/graphql/graphql.hpp"

#include <algorithm>
#include <array>

#include <boost/json/value.hpp>

#include "base/text.hpp"
#include "filters/graphql/judge.hpp"
#include "filters/refusal_reply.hpp"
#include "filters/whole_body.hpp"

namespace postern {
namespace {

using graphql::Envelope;
using graphql::Judge;

std::optional<Refusal> add_to(Judge& judge, const Result<Envelope>& envelope) {
  return envelope ? judge.add(*envelope) : envelope.error();
}

// An item of a response's `errors`.
boost::json::object error_object(const ErrorReport& error) {
  return {{"message", client_message(error.refusal)}, {"extensions", refusal_members(error)}};
}

std::optional<Refusal> add_body(Judge& judge, const Headers& headers, std::string_view body) {
  const auto document = json::Document::parse(body);
  if (!document) return document.error();
  if (auto refusal = graphql::check_form_reading(headers, body)) return refusal;
  const json::Value root = document->root();
  if (!root.is_array()) return add_to(judge, graphql::read_envelope(root));
  if (root.items().empty()) return malformed("the batch is empty");
  for (const json::Value member : root.items()) {
    if (auto refusal = add_to(judge, graphql::read_envelope(member))) return refusal;
  }
  return std::nullopt;
}

class OverHttp : public Filter {
  AuthorizeStep authorize(const Call& call) override {
    if (auto refusal = graphql::check_head(call)) return std::move(*refusal);
    Judge judge(call);
    std::optional<Refusal> refusal;
    if (call.request.method == "GET") {
      std::vector<json::Document> parsed;
      refusal = add_to(judge, graphql::read_envelope(call.target.query, parsed));
    } else {
      WholeBody body;
      const NeedBody need{call.selection.endpoint->max_body_bytes, "graphql_max_body_bytes"};
      if (Step step = body.read(call, need); !continues(step)) return step;
      refusal = add_body(judge, call.request.headers, body.text());
    }
    if (refusal) return std::move(*refusal);

    const Verdict by_path =
        judge_http(call.selection, {call.request.method, call.target.path, call.target.query});
    if (by_path.kind == Verdict::Kind::denied) judge.add(by_path);
    if (by_path.ask != nullptr) judge.add({.kind = Verdict::Kind::allowed, .ask = by_path.ask});
    if ((refusal = judge.conclude(call.info))) return std::move(*refusal);
    return Continue{};
  }

  std::optional<Reply> format_error(const Call& call, const Refusal& refusal) override {
    const boost::json::array errors(1, error_object({refusal, call.info.policy(), call.id}));
    return json_reply(status_of(refusal.reason), boost::json::object{{"errors", errors}});
  }
};

// Both subprotocols: graphql-transport-ws, which starts an operation with `subscribe`, and the
// older graphql-ws, which does so with `start`.
class OverWebSocket : public Filter {
  AuthorizeStep authorize(const Call& call) override {
    if (auto refusal = graphql::check_handshake(call)) return std::move(*refusal);
    return Continue{};
  }

  MessageStep authorize_message(const Call& call, Message& message) override {
    static constexpr auto harmless = std::to_array<std::string_view>(
        {"connection_init", "connection_terminate", "ping", "pong", "complete", "stop"});
    // Servers decode a binary message and run it like any other.
    if (!message.is_text) return Close{malformed("a GraphQL message must be text, not binary")};
    const auto document = json::Document::parse(message.text, "the message");
    if (!document) return Close{document.error()};
    const auto members = document->root().find_all({"type", "id", "payload"});
    if (!members) return Close{members.error()};
    const auto [type, id, payload] = *members;
    if (std::find(harmless.begin(), harmless.end(), type.text()) != harmless.end())
      return Continue{};
    if (type.text() != "subscribe" && type.text() != "start")
      return Close{malformed("the message's type is not one that a GraphQL client sends")};
    if (id.text().empty()) return Close{malformed("the operation's id is not a string, or empty")};

    Judge judge(call);
    auto refusal = add_to(judge, graphql::read_envelope(payload));
    if (!refusal) refusal = judge.conclude(message.info);
    if (!refusal) return Continue{};
    boost::json::object error = error_object({*refusal, message.info.policy(), call.id});
    error["extensions"].as_object().erase("id");  // The message has a record of its own.
    boost::json::object reply{{"type", "error"}, {"id", id.text()}, {"payload", error}};
    if (type.text() == "subscribe") reply["payload"] = boost::json::array(1, error);
    return TextReply{std::move(*refusal), json::serialize(reply)};
  }
};

class Factory final : public FilterFactory {
  bool has_part(const Context& context) const override {
    return context.workload.learn || context.admission.has(Protocol::graphql) ||
           context.admission.has(Protocol::websocket);
  }

  std::unique_ptr<Filter> make(const Call& call) const override {
    const Endpoint* endpoint = call.selection.endpoint;
    if (endpoint == nullptr) return nullptr;
    if (endpoint->protocol == Protocol::graphql) return std::make_unique<OverHttp>();
    return endpoint->graphql.over_websocket ? std::make_unique<OverWebSocket>() : nullptr;
  }

  bool reads_messages(const Call& call) const override {
    return call.selection.endpoint != nullptr && call.selection.endpoint->graphql.over_websocket;
  }
};

}  // namespace

const FilterFactory& graphql_filter() {
  static const Factory factory;
  return factory;
}

}  // namespace postern
