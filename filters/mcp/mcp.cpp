#include "filters/mcp/mcp.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/enforce.hpp"
#include "filters/jsonrpc/error_reply.hpp"
#include "filters/jsonrpc/rules.hpp"
#include "filters/mcp/headers.hpp"
#include "filters/mcp/hide_tools.hpp"
#include "filters/mcp/own_path.hpp"
#include "filters/mcp/rules.hpp"
#include "filters/operation.hpp"
#include "filters/refusal_reply.hpp"
#include "filters/response_coding.hpp"

namespace postern {
namespace {

using namespace mcp;
using Revision = std::optional<std::string_view>;

// Revisions are dates, so they sort as text. This one also ended batches.
constexpr std::string_view first_with_header = "2025-06-18";

bool is_listed(Revision revision, const McpOptions& options) {
  return std::ranges::any_of(options.versions, [&](std::string_view listed) {
    return revision ? listed == *revision : listed < first_with_header;
  });
}

// The sentence is logged, so it quotes the client only as far as that gave a date.
std::string describe_revision(Revision revision) {
  if (!revision) return "a request with no MCP-Protocol-Version (mcp.versions)";
  const bool is_date = revision->size() == first_with_header.size() &&
                       revision->find_first_not_of("0123456789-") == std::string_view::npos;
  return fmt::format("MCP revision {} (mcp.versions)", is_date ? *revision : "unknown");
}

// A client of 2024-11-05 reads a POST's response only if that is an HTTP error. Nothing names that
// transport, but its servers put the session's id in the URL.
bool is_answered_on_stream(const Call& call) {
  return std::ranges::any_of(call.target.query, [](const QueryParameter& parameter) {
    return iequals(parameter.name, "sessionId") || iequals(parameter.name, "session_id");
  });
}

// What the rest of the exchange needs to know about a request.
struct Notes {
  bool may_list_tools = false;
  bool needs_event_stream = false;
  // A client tries an older revision only after an HTTP error.
  bool needs_http_error = false;
  jsonrpc::CallIds ids;
};

class Judge {
 public:
  Judge(const Call& call, Notes& notes)
      : call_(call),
        options_(call.selection.endpoint->mcp),
        notes_(notes),
        tally_(jsonrpc::judge_head(call)) {}

  Step judge(std::string_view text) {
    auto refusal = read(text);
    call_.info.operation = std::move(operations_).text();
    if (refusal) return std::move(*refusal);
    return tally_.enforce(call_);
  }

 private:
  std::optional<Refusal> read(std::string_view text) {
    auto headers = MirroredHeaders::read(call_.request.headers);
    if (!headers) return as_http_error(headers.error());
    headers_ = std::move(*headers);
    if (text.empty() && call_.request.method == "DELETE") return add_end();
    if (text.empty() && jsonrpc::opens_stream(call_.request)) {
      // A reply may arrive on a stream that is resumed, and in 2024-11-05 all of them do.
      notes_.may_list_tools = true;
      notes_.needs_event_stream = !is_own_path(call_.selection);
      return add_no_call("stream");
    }
    const auto batch = jsonrpc::Batch::parse(text);
    if (!batch) return batch.error();
    notes_.ids.note_if_costly(call_, *batch);
    is_batch_ = batch->is_array();
    tally_.require_post(call_);
    for (const jsonrpc::Message& message : batch->messages) {
      auto refusal = message.is_response() ? add_no_call("response") : add_call(message);
      if (refusal) return refusal;
    }
    return std::nullopt;
  }

  std::optional<Refusal> add_end() {
    if (!is_own_path(call_.selection)) {
      tally_.add({.endpoint = call_.selection.endpoint}, [&] {
        return fmt::format(
            "DELETE {}, which ends a session only where the mcp endpoint has a 'path' without "
            "'**',",
            call_.target.path);
      });
    }
    return add_no_call("end");
  }

  std::optional<Refusal> add_no_call(std::string_view word) {
    operations_.add_own(word);
    if (auto refusal = headers_.check_no_call()) return as_http_error(*refusal);
    return add_revision(headers_.revision);
  }

  std::optional<Refusal> add_call(const jsonrpc::Message& message) {
    const auto action = Action::read(message, options_);
    if (!action) {
      operations_.add(message.method);
      return action.error();
    }
    operations_.add(message.method, action->tool ? action->tool : action->prompt);
    notes_.may_list_tools |= message.method == "tools/list";
    notes_.needs_http_error |= message.method == discover;
    if (auto refusal = headers_.check(*action)) return as_http_error(*refusal);

    // `initialize` only proposes a revision. Later requests name the one that was agreed.
    const Revision revision = headers_.revision ? headers_.revision : action->revision;
    if (revision || message.method != "initialize") {
      if (auto refusal = add_revision(revision)) return refusal;
    }
    const auto verdict = judge_action(call_.selection, *action);
    if (!verdict) return verdict.error();
    tally_.add(*verdict, [&] { return describe(call_.selection, *action); });
    return std::nullopt;
  }

  std::optional<Refusal> add_revision(Revision revision) {
    if (is_batch_ && revision >= first_with_header)
      return as_http_error(malformed("MCP has no batches from revision 2025-06-18 on"));
    if (is_listed(revision, options_)) return std::nullopt;
    notes_.needs_http_error = true;
    tally_.add({.endpoint = call_.selection.endpoint}, [&] { return describe_revision(revision); });
    return std::nullopt;
  }

  Refusal as_http_error(Refusal refusal) {
    notes_.needs_http_error = true;
    return refusal;
  }

  const Call& call_;
  const McpOptions& options_;
  Notes& notes_;
  jsonrpc::Tally tally_;
  OperationList operations_;
  MirroredHeaders headers_;
  bool is_batch_ = false;
};

class Mcp : public Filter {
  AuthorizeStep authorize(const Call& call) override {
    WholeBody body;
    if (Step step = jsonrpc::read_body(call, body); !continues(step)) return step;
    return Judge(call, notes_).judge(body.text());
  }

  Step prepare(const Call& call, Attempt& attempt) override {
    if (hides_tools(call)) accept_only_decodable(attempt);
    return Continue{};
  }

  ResponseStep on_response(const Call& call, Attempt& /*attempt*/, Response& response,
                           BodyPipe& body) override {
    if (notes_.needs_event_stream) {
      if (auto refusal = keep_to_event_stream(call, response, body)) return std::move(*refusal);
    }
    if (!hides_tools(call)) return Continue{};
    if (auto refusal = hide_tools(call, response, body)) return std::move(*refusal);
    return Continue{};
  }

  std::optional<Reply> format_error(const Call& call, const Refusal& refusal) override {
    // The specification's way to say that a client may not end its session. Clients accept it.
    if (call.request.method == "DELETE" && call.request.headers.has("mcp-session-id") &&
        refusal.reason == Reason::no_rule_matched && !is_own_path(call.selection)) {
      Reply reply = refusal_reply(call.request, {refusal, call.info.policy(), call.id});
      reply.head.status = 405;
      reply.head.headers.add("Allow", "GET, POST");
      return reply;
    }
    if (notes_.needs_http_error) return jsonrpc::error_reply(call, notes_.ids, refusal, 400);
    return jsonrpc::error_reply(call, notes_.ids, refusal,
                                is_answered_on_stream(call) ? status_of(refusal.reason) : 200);
  }

  // Where the rules are only audited, every tool can be called.
  bool hides_tools(const Call& call) const {
    return notes_.may_list_tools && call.selection.endpoint->mcp.filter_tools &&
           are_rules_enforced(call);
  }

  Notes notes_;
};

class Factory final : public FilterFactory {
  bool has_part(const Context& context) const override {
    return context.workload.learn || context.admission.has(Protocol::mcp);
  }

  std::unique_ptr<Filter> make(const Call& call) const override {
    const Endpoint* endpoint = call.selection.endpoint;
    if (endpoint == nullptr || endpoint->protocol != Protocol::mcp) return nullptr;
    return std::make_unique<Mcp>();
  }

  std::optional<Reply> format_error(const Request& request,
                                    const ErrorReport& error) const override {
    if (!is_denial(error.refusal.reason) || request.method != "POST" ||
        !request.headers.has("mcp-protocol-version"))
      return std::nullopt;
    return jsonrpc::error_reply_without_id(error);
  }
};

}  // namespace

const FilterFactory& mcp_filter() {
  static const Factory factory;
  return factory;
}

}  // namespace postern
