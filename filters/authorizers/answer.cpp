#include "filters/authorizers/answer.hpp"

#include <fmt/core.h>

#include "base/json/json.hpp"
#include "base/text.hpp"

namespace postern::authorizers {
namespace {

constexpr std::size_t max_reason_bytes = 300;

Answer unusable(std::string why) { return {Answer::Kind::unusable, std::move(why)}; }

bool is_boolean(json::Value value) { return value.kind() == json::Kind::boolean; }

Answer read_object(json::Value result) {
  const auto members = result.find_all({"allow", "ask", "reason"});
  if (!members) return unusable("its result repeats a key, or has it in another case");
  const auto [allow, ask, reason] = *members;
  const bool fits = (is_boolean(allow) || (!allow && ask.is_true())) && (!ask || is_boolean(ask)) &&
                    (!reason || reason.is_null() || reason.is_string());
  if (!fits) return unusable("its result is neither a boolean nor {allow, ask, reason}");
  return {ask.is_true()     ? Answer::Kind::ask
          : allow.is_true() ? Answer::Kind::allow
                            : Answer::Kind::deny,
          printable(reason.text().substr(0, max_reason_bytes))};
}

}  // namespace

Answer Answer::read(const Reply& reply) {
  if (reply.head.status != 200)
    return unusable(fmt::format("it answered with the status {}", reply.head.status));
  const auto document = json::Document::parse(reply.body);
  if (!document) return unusable("its answer is not JSON");
  const auto result = document->root().find("result");
  if (!result || !*result) return unusable("its answer has no result");
  if (is_boolean(*result)) return {result->is_true() ? Kind::allow : Kind::deny};
  return read_object(*result);
}

}  // namespace postern::authorizers
