#include "filters/jsonrpc/error_reply.hpp"

#include <boost/json/value.hpp>

#include "filters/jsonrpc/messages.hpp"
#include "filters/refusal_reply.hpp"

namespace postern::jsonrpc {
namespace {

// Each error is many times the size of the call that it answers.
constexpr std::size_t max_errors = 1000;
constexpr int invalid_request = -32600;

// JSON-RPC and MCP keep -32768 to -32000 for themselves, and clients act on some of those codes.
int code_of(Reason reason) {
  return reason == Reason::malformed_request ? invalid_request : status_of(reason);
}

boost::json::object error_object(const ErrorReport& error) {
  return {{"code", code_of(error.refusal.reason)},
          {"message", client_message(error.refusal)},
          {"data", refusal_members(error)}};
}

// Null if there is none. The body is parsed again, so that a call that is allowed holds nothing for
// this.
boost::json::value errors_for_calls(const Call& call, const boost::json::object& error) {
  WholeBody body;
  if (!continues(read_body(call, body))) return nullptr;
  const auto batch = Batch::parse(body.text());
  if (!batch || batch->messages.size() > max_errors) return nullptr;
  boost::json::array errors;
  for (const Message& message : batch->messages) {
    if (message.is_response() || !message.id) continue;
    errors.push_back(boost::json::object{
        {"jsonrpc", "2.0"}, {"id", json::copy_of(message.id)}, {"error", error}});
  }
  if (errors.empty()) return nullptr;
  if (batch->is_array()) return errors;
  return errors.front();
}

}  // namespace

std::optional<Reply> error_reply(const Call& call, const Refusal& refusal, int status) {
  if (!is_denial(refusal.reason) || call.request.method != "POST") return std::nullopt;
  const ErrorReport error{refusal, call.info.policy(), call.id};
  const boost::json::value errors = errors_for_calls(call, error_object(error));
  return errors.is_null() ? error_reply_without_id(error) : json_reply(status, errors);
}

// No client can match this to a call, so it also has the members that any other refusal has.
Reply error_reply_without_id(const ErrorReport& error) {
  const Reason reason = error.refusal.reason;
  return json_reply(status_of(reason),
                    boost::json::object{{"jsonrpc", "2.0"},
                                        {"id", nullptr},
                                        {"error", error_object(error)},
                                        {"message", client_message(error.refusal)},
                                        {"reason", name_of(reason)}});
}

}  // namespace postern::jsonrpc
