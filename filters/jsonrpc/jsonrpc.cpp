#include "filters/jsonrpc/jsonrpc.hpp"

#include <fmt/core.h>

#include "filters/jsonrpc/error_reply.hpp"
#include "filters/jsonrpc/rules.hpp"
#include "filters/operation.hpp"

namespace postern {
namespace {

using namespace jsonrpc;

Step judge_batch(const Call& call, const Batch& batch, Tally& tally) {
  OperationList operations;
  for (const jsonrpc::Message& message : batch.messages) {
    if (message.is_response()) return malformed("a json-rpc endpoint takes calls, not responses");
    operations.add(message.method);
  }
  call.info.operation = std::move(operations).text();

  for (const jsonrpc::Message& message : batch.messages) {
    bool read_params = false;
    const auto verdict = judge_message(
        call.selection, [&](const Endpoint& endpoint, const Rule& rule, Side side) -> Result<bool> {
          if (endpoint.protocol != Protocol::json_rpc) return false;
          read_params |= !rule.arguments.empty() &&
                         (!rule.rpc->method || rule.rpc->method->matches(message.method));
          return fits_call(rule, message, side);
        });
    if (!verdict) return verdict.error();
    tally.add(*verdict, [&] {
      return fmt::format("{:.128}{}", message.method, read_params ? " with these params" : "");
    });
  }
  return Continue{};
}

Step judge_body(const Call& call, std::string_view text, CallIds& ids) {
  Tally tally(judge_head(call));
  tally.require_post(call);
  if (text.empty() && opens_stream(call.request)) return tally.enforce(call);
  const auto batch = Batch::parse(text);
  if (!batch) return batch.error();
  ids.note_if_costly(call, *batch);
  if (Step step = judge_batch(call, *batch, tally); !continues(step)) return step;
  return tally.enforce(call);
}

class JsonRpc : public Filter {
  AuthorizeStep authorize(const Call& call) override {
    WholeBody body;
    if (Step step = read_body(call, body); !continues(step)) return step;
    return judge_body(call, body.text(), ids_);
  }

  std::optional<Reply> format_error(const Call& call, const Refusal& refusal) override {
    return error_reply(call, ids_, refusal);
  }

  CallIds ids_;
};

class Factory final : public FilterFactory {
  bool has_part(const Context& context) const override {
    return context.workload.learn || context.admission.has(Protocol::json_rpc);
  }

  std::unique_ptr<Filter> make(const Call& call) const override {
    const Endpoint* endpoint = call.selection.endpoint;
    if (endpoint == nullptr || endpoint->protocol != Protocol::json_rpc) return nullptr;
    return std::make_unique<JsonRpc>();
  }
};

}  // namespace

const FilterFactory& jsonrpc_filter() {
  static const Factory factory;
  return factory;
}

}  // namespace postern
