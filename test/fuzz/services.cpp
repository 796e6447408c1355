// The answers of the operator's own services: the store and authorizers.
#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/authorizers/answer.hpp"
#include "proxy/store/protocol.hpp"
#include "test/fuzz/harness.hpp"

namespace postern::fuzz {
namespace {

std::string reply_as_text(const StoreReply& reply) {
  std::string text =
      fmt::format("({} {} {}", static_cast<int>(reply.kind), reply.integer, reply.text);
  for (const StoreReply& item : reply.items) text += reply_as_text(item);
  return text + ")";
}

std::string replies_in(std::string_view bytes, Split split) {
  std::string all;
  StoreReplyReader reader;
  Arrival arrival(bytes, split);
  for (auto piece = arrival.next(); !piece.empty(); piece = arrival.next()) {
    reader.feed(piece);
    auto reply = reader.next();
    for (; reply && *reply; reply = reader.next()) all += reply_as_text(**reply);
    if (!reply) break;
  }
  return all;
}

// The input is read as what the store sends, and as the body of an authorizer's reply.
const FuzzTarget service_answers("services", [](std::string_view input) {
  require_equal(replies_in(input, Split::anywhere), replies_in(input, Split::whole),
                "the split changes no reply");
  const std::string word(input);
  require_equal(replies_in(format_store_command({word}), Split::anywhere),
                reply_as_text({.kind = StoreReply::Kind::list,
                               .items = {{.kind = StoreReply::Kind::text, .text = word}}}),
                "any text is one word of a command");

  const auto answer = authorizers::Answer::read(Reply::of(200, "application/json", word));
  require(answer.kind != authorizers::Answer::Kind::allow || contains(input, "true"),
          "only `true` allows");
  require(std::ranges::none_of(answer.reason, is_control), "a reason is safe to show");
});

}  // namespace
}  // namespace postern::fuzz
