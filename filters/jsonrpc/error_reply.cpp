#include "filters/jsonrpc/error_reply.hpp"

#include <boost/json/value.hpp>

#include "filters/refusal_reply.hpp"

namespace postern::jsonrpc {
namespace {

// Each error is many times the size of the call that it answers.
constexpr std::size_t max_errors = 1000;
constexpr std::size_t max_id_bytes = std::size_t{256} << 10;  // Of all together.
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

}  // namespace

void CallIds::note(const Batch& batch) {
  std::size_t bytes = 0;
  for (const Message& message : batch.messages) bytes += message.id.source().size();
  if (batch.messages.size() > max_errors || bytes > max_id_bytes) return;
  is_batch_ = batch.is_array();
  for (const Message& message : batch.messages) {
    if (!message.is_response() && message.id) ids_.push_back(json::copy_of(message.id));
  }
}

void CallIds::note_if_costly(const Call& call, const Batch& batch) {
  if (is_costly(call.body)) note(batch);
}

boost::json::value CallIds::errors(const Call& call, const boost::json::object& error) const {
  CallIds known = *this;
  WholeBody body;
  if (ids_.empty() && !is_costly(call.body) && continues(read_body(call, body))) {
    if (const auto batch = Batch::parse(body.text())) known.note(*batch);
  }
  boost::json::array errors;
  for (const boost::json::value& id : known.ids_)
    errors.push_back(boost::json::object{{"jsonrpc", "2.0"}, {"id", id}, {"error", error}});
  if (errors.empty()) return nullptr;
  if (known.is_batch_) return errors;
  return errors.front();
}

std::optional<Reply> error_reply(const Call& call, const CallIds& ids, const Refusal& refusal,
                                 int status) {
  if (!is_denial(refusal.reason) || call.request.method != "POST") return std::nullopt;
  const ErrorReport error{refusal, call.info.policy(), call.id};
  const boost::json::value errors = ids.errors(call, error_object(error));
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
