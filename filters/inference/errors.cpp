#include "filters/inference/errors.hpp"

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/refusal_reply.hpp"

namespace postern::inference {
namespace {

struct ErrorType {
  std::string_view usual;
  std::string_view bedrock;
};

ErrorType type_of(int status) {
  switch (status) {
    case 403: return {"permission_error", "AccessDeniedException"};
    case 404: return {"not_found_error", "ResourceNotFoundException"};
    case 413: return {"request_too_large", "ValidationException"};
    case 429: return {"rate_limit_error", "ServiceQuotaExceededException"};
    default: break;
  }
  return status < 500 ? ErrorType{"invalid_request_error", "ValidationException"}
                      : ErrorType{"api_error", "ServiceUnavailableException"};
}

}  // namespace

Reply error_reply(const Call& call, const std::optional<Operation>& operation,
                  const Refusal& refusal, int status) {
  const auto is = [&](ModelApi api) { return operation && operation->api == api; };
  const std::string_view reason = name_of(refusal.reason);
  // The SDKs show little but the message.
  const auto message = fmt::format("{} ({})", client_message(refusal), reason);
  const ErrorType type = type_of(status);
  boost::json::object body;
  if (is(ModelApi::aws_bedrock_invoke)) {
    body["message"] = message;
  } else if (is(ModelApi::anthropic_messages) || call.request.headers.has("anthropic-version")) {
    body["type"] = "error";
    body["error"] = {{"type", type.usual}, {"message", message}};
  } else {
    body["error"] = {
        {"message", message}, {"type", type.usual}, {"param", nullptr}, {"code", reason}};
  }
  for (const auto& member : refusal_members({refusal, "", call.id})) body.insert(member);
  Reply reply = json_reply(status, body);
  if (is(ModelApi::aws_bedrock_invoke)) reply.head.headers.add("x-amzn-ErrorType", type.bedrock);
  return reply;
}

}  // namespace postern::inference
