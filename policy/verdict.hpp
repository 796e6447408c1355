// The second decision, made for each request on an inspected connection: which endpoint reads it,
// and what the rules say about it.
#pragma once

#include <string_view>

#include <boost/container/small_vector.hpp>

#include "policy/admission.hpp"
#include "policy/target.hpp"

namespace postern {

struct Selection {
  // Supplies the protocol, the limits and the enforcement. Null if none selects the path.
  const Endpoint* endpoint = nullptr;
  // Those whose rules count, selected or not.
  boost::container::small_vector<const Endpoint*, 4> covering;
  // Those that cover only another spelling of the path. Their deny rules count.
  boost::container::small_vector<const Endpoint*, 2> denying;

  bool operator==(const Selection&) const = default;
};

Selection select_endpoint(const Admission& admission, std::string_view path, bool secure);

enum class Side : std::uint8_t { allow, deny };

struct Verdict {
  enum class Kind : std::uint8_t { allowed, no_rule, denied };
  Kind kind = Kind::no_rule;
  const Endpoint* endpoint = nullptr;
  const Rule* rule = nullptr;  // The one that decided, if one did.
  // An ask rule that fits too. Whatever allows the request, a person must agree.
  const Rule* ask = nullptr;

  bool passes() const { return kind == Kind::allowed; }
};

// Passes if some allow rule fits and no deny rule does. `fits` takes (endpoint, rule, side).
template <class Fits>
Verdict judge(const Selection& selection, const Fits& fits) {
  Verdict verdict{.endpoint = selection.endpoint};
  const Rule* ask = nullptr;
  const auto first_of = [&](const Endpoint& endpoint,
                            const std::vector<Rule>& rules) -> const Rule* {
    for (const Rule& rule : rules) {
      if (!rule.why_dead.empty() || fits(endpoint, rule, Side::deny)) return &rule;
    }
    return nullptr;
  };
  for (const Endpoint* endpoint : selection.denying) {
    if (const Rule* rule = first_of(*endpoint, endpoint->deny))
      return {Verdict::Kind::denied, endpoint, rule};
    if (ask == nullptr) ask = first_of(*endpoint, endpoint->ask);
  }
  for (const Endpoint* endpoint : selection.covering) {
    if (const Rule* rule = first_of(*endpoint, endpoint->deny))
      return {Verdict::Kind::denied, endpoint, rule};
    if (ask == nullptr) ask = first_of(*endpoint, endpoint->ask);
    for (const Rule& rule : endpoint->allow) {
      if (verdict.passes()) break;
      if (fits(*endpoint, rule, Side::allow)) verdict = {Verdict::Kind::allowed, endpoint, &rule};
    }
  }
  verdict.ask = ask;
  return verdict;
}

// What method and path rules look at.
struct HttpFacts {
  std::string_view method;  // Empty for one that could be any.
  std::string_view path;
  std::span<const QueryParameter> query;
  bool is_upgrade = false;  // It is a handshake on a websocket endpoint.
  PathSpellings spellings{path};
};

bool fits_method(const HttpRule& rule, std::string_view method);
bool fits(const HttpRule& rule, const HttpFacts& facts, Side side);
Verdict judge_http(const Selection& selection, const HttpFacts& facts);

// The name under a rule's `query` that could not be read, if a failing verdict rests on that.
std::optional<std::string_view> unreadable_name(const Selection& selection, const HttpFacts& facts,
                                                const Verdict& verdict);

}  // namespace postern
