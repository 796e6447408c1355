#include "filters/refusal_reply.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace postern {
namespace {

Reply json_reply(const Refusal& refusal, std::string_view policy, std::uint64_t id) {
  std::string sentence;
  append_json_string(sentence, client_message(refusal));
  // Some clients show only `error`, and some only `message`.
  return Reply::of(status_of(refusal.reason), "application/json",
                   fmt::format("{{\"error\": {0}, \"message\": {0}, {1}}}\n", sentence,
                               refusal_members(refusal, policy, id)));
}

}  // namespace

std::string format_id(std::uint64_t id) { return fmt::format("{:016x}", id); }

std::string client_message(const Refusal& refusal) {
  return "postern: " + printable(refusal.message);
}

std::string refusal_members(const Refusal& refusal, std::string_view policy, std::uint64_t id) {
  std::string members = fmt::format(R"("reason": "{}")", name_of(refusal.reason));
  if (!policy.empty()) append_json_string(members += R"(, "policy": )", policy);
  return members + fmt::format(R"(, "id": "{}")", format_id(id));
}

Reply refusal_reply(const Request& request, const ErrorReport& error) {
  for (const FilterFactory* filter : all_filters()) {
    if (auto reply = filter->format_error(request, error))
      return with_reason(std::move(*reply), error.refusal);
  }
  return with_reason(json_reply(error.refusal, error.policy, error.id), error.refusal);
}

Reply with_reason(Reply reply, const Refusal& refusal) {
  reply.head.headers.set("X-Postern-Reason", name_of(refusal.reason));
  // apt, pip and Python's libraries show nothing but the phrase.
  if (reply.head.status >= 400) {
    reply.head.reason_phrase =
        fmt::format("{} by postern ({})", is_denial(refusal.reason) ? "Refused" : "Not delivered",
                    name_of(refusal.reason));
  }
  return reply;
}

}  // namespace postern
