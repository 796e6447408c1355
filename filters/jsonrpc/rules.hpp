// What the rules say about a body of JSON-RPC messages, MCP's included.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "filters/filter.hpp"
#include "filters/jsonrpc/messages.hpp"

namespace postern::jsonrpc {

// The verdict on a request apart from its messages: an endpoint of the selected protocol must cover
// the path, and no method and path rule beside it may deny.
Verdict judge_head(const Call& call);

// The verdict on one message. Only the selected protocol's rules can allow it, and those of both
// can deny it. `fits` takes (endpoint, rule, side), and may refuse.
template <class Fits>
Result<Verdict> judge_message(const Selection& selection, const Fits& fits) {
  std::optional<Refusal> refusal;
  const Verdict verdict =
      judge(selection, [&](const Endpoint& endpoint, const Rule& rule, Side side) {
        const bool counts = side == Side::deny || endpoint.protocol == selection.endpoint->protocol;
        if (!rule.rpc || !counts || refusal) return false;
        const Result<bool> answer = fits(endpoint, rule, side);
        if (!answer) refusal = answer.error();
        return answer && *answer;
      });
  if (refusal) return std::move(*refusal);
  return verdict;
}

// For a rule of a json-rpc endpoint.
Result<bool> fits_call(const Rule& rule, const Message& message, Side side);

// One verdict for a whole request: that on its first part that fails.
class Tally {
 public:
  explicit Tally(const Verdict& on_head) : verdict_(on_head) {
    if (on_head.ask != nullptr) add_ask(on_head.ask, "");
  }

  // `describe` names the part for a person, and is asked only if that is needed.
  template <class Describe>
  void add(const Verdict& verdict, const Describe& describe) {
    if (verdict.ask != nullptr && verdict.kind != Verdict::Kind::denied)
      add_ask(verdict.ask, describe());
    if (!verdict_.passes()) {
      if (verdict.kind == Verdict::Kind::denied && !denied_) denied_.emplace(verdict, describe());
      return;
    }
    if (!verdict.passes()) what_ = describe();
    if (!verdict.passes() || verdict_.rule == nullptr) verdict_ = verdict;
  }
  // Rules match POST only.
  void require_post(const Call& call);
  Step enforce(const Call& call) const;

 private:
  void add_ask(const Rule* rule, std::string what);

  Verdict verdict_;
  std::string what_;
  // A grant for the first part that fails must not let these through.
  std::optional<std::pair<Verdict, std::string>> denied_;
  std::vector<std::pair<const Rule*, std::string>> asks_;
};

}  // namespace postern::jsonrpc
