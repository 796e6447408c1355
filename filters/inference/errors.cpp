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
  std::string_view google;
};

ErrorType type_of(int status) {
  switch (status) {
    case 403: return {"permission_error", "AccessDeniedException", "PERMISSION_DENIED"};
    case 404: return {"not_found_error", "ResourceNotFoundException", "NOT_FOUND"};
    case 413: return {"request_too_large", "ValidationException", "INVALID_ARGUMENT"};
    case 429: return {"rate_limit_error", "ServiceQuotaExceededException", "RESOURCE_EXHAUSTED"};
    default: break;
  }
  return status < 500
             ? ErrorType{"invalid_request_error", "ValidationException", "INVALID_ARGUMENT"}
             : ErrorType{"api_error", "ServiceUnavailableException", "UNAVAILABLE"};
}

// Google's clients look here for the time to wait, and give up if it is long.
boost::json::array google_details(std::string_view reason, std::optional<Duration> retry_after) {
  boost::json::array details;
  details.push_back(boost::json::object{{"@type", "type.googleapis.com/google.rpc.ErrorInfo"},
                                        {"reason", reason},
                                        {"domain", "postern"}});
  if (!retry_after) return details;
  const auto delay = std::chrono::ceil<std::chrono::seconds>(*retry_after);
  details.push_back(boost::json::object{{"@type", "type.googleapis.com/google.rpc.RetryInfo"},
                                        {"retryDelay", fmt::format("{}s", delay.count())}});
  return details;
}

}  // namespace

Reply error_reply(const Call& call, const std::optional<Operation>& operation,
                  const Refusal& refusal, int status, std::optional<Duration> retry_after) {
  const auto is = [&](ModelApi api) { return operation && operation->api == api; };
  const std::string_view reason = name_of(refusal.reason);
  // The SDKs show little but the message.
  const auto message = fmt::format("{} ({})", client_message(refusal), reason);
  const ErrorType type = type_of(status);
  boost::json::object body;
  if (is(ModelApi::aws_bedrock_invoke)) {
    body["message"] = message;
  } else if (is(ModelApi::gemini_generate) || call.request.headers.has("x-goog-api-key")) {
    body["error"] = {{"code", status},
                     {"message", message},
                     {"status", type.google},
                     {"details", google_details(reason, retry_after)}};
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
