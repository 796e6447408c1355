#include "filters/inference/errors.hpp"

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
  const auto message = json_string(fmt::format("{} ({})", client_message(refusal), reason));
  const ErrorType type = type_of(status);
  std::string error;
  if (is(ModelApi::aws_bedrock_invoke)) {
    error = fmt::format(R"("message": {})", message);
  } else if (is(ModelApi::anthropic_messages) || call.request.headers.has("anthropic-version")) {
    error = fmt::format(R"("type": "error", "error": {{"type": "{}", "message": {}}})", type.usual,
                        message);
  } else {
    error = fmt::format(R"("error": {{"message": {}, "type": "{}", "param": null, "code": "{}"}})",
                        message, type.usual, reason);
  }
  Reply reply = Reply::of(status, "application/json",
                          fmt::format("{{{}, \"reason\": \"{}\", \"id\": \"{}\"}}\n", error, reason,
                                      format_id(call.id)));
  if (is(ModelApi::aws_bedrock_invoke)) reply.head.headers.add("x-amzn-ErrorType", type.bedrock);
  return reply;
}

}  // namespace postern::inference
