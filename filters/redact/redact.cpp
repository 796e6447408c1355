// The `openshell/regex` middleware: takes listed patterns out of bodies and text messages.
#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/redaction.hpp"
#include "filters/http/decoder.hpp"
#include "filters/whole_body.hpp"

namespace postern {
namespace {

constexpr std::string_view limit_key = "the middleware's config.max_body_bytes";

Refusal not_text(const Middleware& stage) {
  return malformed(fmt::format("the middleware '{}' reads only UTF-8 text", stage.key));
}

// As the stage can read it. One that is too long is left to stream, for a stage that fails open.
Step read_body(const Call& call, const Middleware& stage, WholeBody& body) {
  const NeedBody need{stage.redaction->max_body_bytes, limit_key};
  // A gRPC client may wait for an answer before it ends its body.
  if (call.request.headers.get("content-type").value_or("").starts_with("application/grpc"))
    return not_text(stage);
  if (std::max<std::uint64_t>(call.body.bytes.size(), call.request.content_length.value_or(0)) >
      need.limit) {
    return too_large(need);
  }
  if (!call.body.is_whole) return NeedBody{need.limit + 1, limit_key, true};
  if (Step step = body.read(call, need); !continues(step)) return step;
  return is_utf8(body.text()) ? Step(Continue{}) : not_text(stage);
}

class Redact : public Filter {
  AuthorizeStep authorize(const Call& call) override {
    if (!call.request.has_body) return Continue{};
    std::optional<std::string> text;
    bool has_changed = false;
    for (const Middleware* stage : call.admission.middlewares) {
      WholeBody body;
      Step step = read_body(call, *stage, body);
      if (stage->fail_open && std::holds_alternative<Refusal>(step)) continue;
      if (!continues(step)) return step;
      if (!text) text = body.text();
      has_changed |= stage->redaction->apply(*text);
    }
    if (!has_changed || !text) return Continue{};
    Rewrite rewrite{call.request, std::move(*text)};
    rewrite.head.headers.remove("content-encoding");
    drop_digests(rewrite.head.headers);
    return rewrite;
  }

  MessageStep authorize_message(const Call& call, Message& message) override {
    std::string text = message.text;
    bool has_changed = false;
    for (const Middleware* stage : call.admission.middlewares) {
      const NeedBody need{stage->redaction->max_body_bytes, limit_key};
      if (message.is_text && message.text.size() <= need.limit) {
        has_changed |= stage->redaction->apply(text);
      } else if (!stage->fail_open) {
        return message.is_text ? Close{too_large(need), CloseCode::too_big}
                               : Close{not_text(*stage)};
      }
    }
    return has_changed ? MessageStep(Replace{std::move(text)}) : Continue{};
  }
};

class Factory final : public FilterFactory {
  bool has_part(const Context& context) const override {
    return !context.admission.middlewares.empty();
  }

  std::unique_ptr<Filter> make(const Call& /*call*/) const override {
    return std::make_unique<Redact>();
  }

  bool reads_messages(const Call& /*call*/) const override { return true; }

  std::optional<Refusal> check_tunnel(const Context& context) const override {
    for (const Middleware* stage : context.admission.middlewares) {
      if (stage->fail_open) continue;
      return malformed(
          fmt::format("the middleware '{}' cannot read bytes that are not HTTP", stage->key));
    }
    return std::nullopt;
  }
};

}  // namespace

const FilterFactory& redact_filter() {
  static const Factory factory;
  return factory;
}

}  // namespace postern
