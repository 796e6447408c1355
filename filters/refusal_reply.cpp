#include "filters/refusal_reply.hpp"

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/text.hpp"

namespace postern {
namespace {

Reply usual_reply(const ErrorReport& error) {
  // Some clients show only `error`, and some only `message`.
  const std::string message = client_message(error.refusal);
  boost::json::object body{{"error", message}, {"message", message}};
  for (const auto& member : refusal_members(error)) body.insert(member);
  return json_reply(status_of(error.refusal.reason), body);
}

}  // namespace

std::string format_id(std::uint64_t id) { return fmt::format("{:016x}", id); }

std::string client_message(const Refusal& refusal) {
  std::string text = "postern: " + printable(refusal.message);
  if (refusal.approval.empty()) return text;
  return fmt::format(
      "{}. Ask the user to run `postern allow {}` outside the sandbox, and try again once they "
      "have",
      text, refusal.approval);
}

boost::json::object refusal_members(const ErrorReport& error) {
  boost::json::object members{{"reason", name_of(error.refusal.reason)}};
  if (!error.policy.empty()) members["policy"] = error.policy;
  members["id"] = format_id(error.id);
  if (!error.refusal.approval.empty()) members["approval"] = error.refusal.approval;
  return members;
}

Reply json_reply(int status, const boost::json::value& body) {
  return Reply::of(status, "application/json", json::serialize(body) + "\n");
}

Reply refusal_reply(const Request& request, const ErrorReport& error) {
  for (const FilterFactory* filter : all_filters()) {
    if (auto reply = filter->format_error(request, error))
      return with_reason(std::move(*reply), error.refusal);
  }
  return with_reason(usual_reply(error), error.refusal);
}

Reply with_reason(Reply reply, const Refusal& refusal) {
  reply.head.headers.set("X-Postern-Reason", name_of(refusal.reason));
  if (refusal.retry_after > 0)
    reply.head.headers.set("Retry-After", std::to_string(refusal.retry_after));
  // apt, pip and Python's libraries show nothing but the phrase.
  if (reply.head.status >= 400) {
    reply.head.reason_phrase =
        fmt::format("{} by postern ({})", is_denial(refusal.reason) ? "Refused" : "Not delivered",
                    name_of(refusal.reason));
  }
  return reply;
}

}  // namespace postern
