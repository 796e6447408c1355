#include "filters/authorizers/input.hpp"

#include <algorithm>
#include <utility>

#include <boost/json/value.hpp>

#include "base/text.hpp"
#include "filters/authorizers/body_start.hpp"
#include "filters/authorizers/graphql_operations.hpp"
#include "filters/authorizers/scrubber.hpp"
#include "filters/refusal_reply.hpp"

namespace postern::authorizers {
namespace {

using boost::json::array;
using boost::json::object;

void add_if_known(object& members, std::string_view key, std::string_view text) {
  if (!text.empty()) members[key] = text;
}

object describe_caller(const Call& call) {
  const Caller& caller = call.caller;
  const Settings& settings = call.snapshot.settings;
  object members{{"workload", call.workload.name}, {"source", caller.source.text()}};
  add_if_known(members, "binary", caller.binary);
  members["ancestors"] = array(caller.ancestors.begin(), caller.ancestors.end());
  if (caller.pid != 0) members["pid"] = caller.pid;
  add_if_known(members, "container", caller.container);
  add_if_known(members, "container_name", caller.container_name);
  add_if_known(members, "pod", settings.pod);
  add_if_known(members, "namespace", settings.pod_namespace);
  add_if_known(members, "project", settings.project);
  return members;
}

// RFC 9110, section 5.3: repeated fields are one list.
object describe_headers(const Call& call) {
  object members;
  for (const auto [name, value] : call.request.headers) {
    if (is_credential_header(name, call)) continue;
    const auto [place, is_new] = members.emplace(lowercase(name), value);
    if (!is_new) place->value().as_string().append(", ").append(value);
  }
  return members;
}

object describe_query(const Call& call, const Target& target) {
  object members;
  for (const auto& [name, value] : target.query) {
    auto& values = members.emplace(name, array()).first->value().as_array();
    values.emplace_back(is_credential_parameter(name, call) ? credential_mark
                                                            : std::string_view(value));
  }
  return members;
}

// No rule has read an uninspected request's target, and it is sent as it was written.
Result<Target> target_of(const Call& call) {
  if (call.is_inspected()) return call.target;
  if (call.request.target == "*") return Target{.path = "*"};
  auto target = Target::parse(call.request.target);
  if (target && target->is_ambiguous)
    return malformed("the path has a dot segment or a backslash, and an authorizer judges it");
  return target;
}

// Waiting for a stream's start could be waiting for the origin's first answer.
bool is_stream(const Request& request) {
  return lowercase(request.headers.get("content-type").value_or(""))
      .starts_with("application/grpc");
}

}  // namespace

struct Input::Parts {
  Target target;
  array operations;
  BodyStart body;  // Or the message's text.
  std::optional<bool> is_text_message;
};

Input::Input() : parts_(std::make_unique<Parts>()) {}

Input::~Input() = default;

Step Input::read_request(const Call& call, std::size_t body_bytes) {
  if (call.kind == FlowKind::tunnel) return Continue{};
  auto target = target_of(call);
  if (!target) return target.error();
  const bool shows_body = body_bytes > 0 && !is_token_request(call);
  if (shows_body && !call.body.is_whole && call.body.bytes.size() <= body_bytes &&
      !is_stream(call.request)) {
    return NeedBody{body_bytes + 1, "an authorizer's body", true};
  }
  // Each reading starts afresh, so the body must double before the next.
  const std::size_t arrived = call.body.bytes.size();
  if (need_ && !call.body.is_whole && arrived < std::min(2 * last_read_, need_->limit))
    return *need_;
  last_read_ = arrived;
  *parts_ = {.target = std::move(*target)};
  Step step = add_operations(call, parts_->operations);
  if (const auto* need = std::get_if<NeedBody>(&step)) need_ = *need;
  if (!continues(step)) return step;
  if (shows_body) parts_->body = BodyStart::of(call, body_bytes);
  return Continue{};
}

std::optional<Refusal> Input::read_message(const Call& call, const Message& message,
                                           std::size_t body_bytes) {
  *parts_ = {.target = std::move(parts_->target), .is_text_message = message.is_text};
  if (!message.is_text) return std::nullopt;
  // The text of a GraphQL message is left out, since `connection_init` carries the client's token.
  if (call.selection.endpoint != nullptr && call.selection.endpoint->graphql.over_websocket)
    return add_graphql_message(message.text, parts_->operations);
  parts_->body = {message.text.substr(0, body_bytes), message.text.size() <= body_bytes};
  return std::nullopt;
}

std::optional<Refusal> Input::read_route(const Call& call) {
  return add_model_call(call, parts_->operations);
}

std::string Input::format(const Call& call, std::size_t body_bytes) const {
  const Scrubber scrubber(call);
  const auto add_text = [&](object& members, std::string_view key) {
    if (body_bytes == 0) return;
    const std::string_view text = std::string_view(parts_->body.text).substr(0, body_bytes);
    const bool is_whole = parts_->body.is_whole && text.size() == parts_->body.text.size();
    members[key] = is_whole ? text : scrubber.without_unfinished(text);
    members["truncated"] = !is_whole;
  };
  const Authority& authority = call.admission.authority;
  object request{{"host", authority.host}, {"port", authority.port}};
  object input{{"id", format_id(call.id)},
               {"kind", call.kind == FlowKind::tunnel ? "tunnel" : "request"},
               {"protocol", call.info.protocol}};
  add_if_known(input, "entry", call.info.policy());
  if (call.kind != FlowKind::tunnel) {
    request["scheme"] = call.secure ? "https" : "http";
    request["method"] = call.request.method;
    request["path"] = parts_->target.path;
    request["query"] = describe_query(call, parts_->target);
    request["headers"] = describe_headers(call);
    if (call.request.content_length) request["content_length"] = *call.request.content_length;
    if (call.request.is_upgrade) request["upgrade"] = call.request.protocols;
    if (!parts_->is_text_message) add_text(request, "body");
  }
  if (parts_->is_text_message) {
    object message{{"type", *parts_->is_text_message ? "text" : "binary"}};
    add_text(message, "text");
    input["kind"] = "message";
    input["message"] = std::move(message);
  }
  input["caller"] = describe_caller(call);
  input["request"] = std::move(request);
  input["operations"] = parts_->operations;
  boost::json::value whole = object();
  scrubber.scrub(whole.as_object()["input"] = std::move(input));
  return json::serialize(whole);
}

}  // namespace postern::authorizers
