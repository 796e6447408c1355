#include "policy/verdict.hpp"

#include "base/text.hpp"

namespace postern {
namespace {

// A parameter that cannot be read is taken to say the worst.
bool fits_value(const Matcher& matcher, const QueryParameter& parameter, Side side) {
  if (parameter.value.is_readable) return matcher.matches(parameter.value);
  return side == Side::deny ||
         std::ranges::any_of(matcher.any, [](const Glob& glob) { return glob.pattern() == "**"; });
}

// Servers differ on which value of a repeated name they take, so all must be allowed, and one
// is enough to deny.
bool fits_query(const NamedMatcher& wanted, std::span<const QueryParameter> query, Side side) {
  bool one = false;
  bool all = true;
  for (const auto& parameter : query) {
    if (parameter.name != wanted.name) continue;
    const bool matches = fits_value(wanted.matcher, parameter, side);
    one |= matches;
    all &= matches;
  }
  return one && (all || side == Side::deny);
}

bool fits_path(const HttpRule& rule, const HttpFacts& facts) {
  return !rule.path || rule.path->matches(facts.path) ||
         (rule.folded_path && facts.spellings.match(*rule.folded_path));
}

std::optional<std::string_view> unreadable_in(const Rule& rule, const HttpFacts& facts) {
  if (!rule.http) return std::nullopt;
  for (const NamedMatcher& wanted : rule.http->query) {
    for (const auto& parameter : facts.query) {
      if (!parameter.value.is_readable && parameter.name == wanted.name) return wanted.name;
    }
  }
  return std::nullopt;
}

// Whether its limits on operations or messages would be lost if a broader endpoint read /GraphQL.
bool reads_other_spellings(const Endpoint& endpoint) {
  if (endpoint.enforcement != Enforcement::enforce) return false;
  if (endpoint.protocol == Protocol::websocket)
    return !endpoint.deny.empty() || !endpoint.ask.empty() || endpoint.graphql.over_websocket;
  return endpoint.protocol != Protocol::rest;
}

}  // namespace

Selection select_endpoint(const Admission& admission, std::string_view path, bool secure) {
  Selection selection;
  const PathSpellings spellings(path);
  const Endpoint* last_inspected = nullptr;
  int inspected = 0;
  std::pair<std::size_t, bool> best;
  for (const Endpoint* endpoint : admission.endpoints) {
    const bool covers = endpoint->path.covers(path);
    const bool is_respelled = !covers && endpoint->path.covers_one_of(spellings);
    if (covers) selection.covering.push_back(endpoint);
    if (is_respelled || endpoint->has_dead_path) selection.denying.push_back(endpoint);
    if (!endpoint->is_inspected()) continue;
    last_inspected = endpoint;
    ++inspected;
    const bool selects = endpoint->path.selects(path);
    if (!selects && !(is_respelled && reads_other_spellings(*endpoint))) continue;
    const std::pair rank(endpoint->path.rank(), selects);
    if (selection.endpoint != nullptr && rank <= best) continue;
    selection.endpoint = endpoint;
    best = rank;
  }
  if (secure && inspected == 1) selection.endpoint = last_inspected;
  return selection;
}

bool fits_method(const HttpRule& rule, std::string_view method) {
  return rule.method == "*" || iequals(rule.method, method) ||
         (rule.method == "GET" && iequals(method, "HEAD"));
}

bool fits(const HttpRule& rule, const HttpFacts& facts, Side side) {
  const bool may_be_denied = facts.method.empty() && side == Side::deny;
  return (may_be_denied || fits_method(rule, facts.method)) &&
         (rule.fits_upgrade || !facts.is_upgrade) && fits_path(rule, facts) &&
         std::all_of(rule.query.begin(), rule.query.end(), [&](const NamedMatcher& wanted) {
           return fits_query(wanted, facts.query, side);
         });
}

Verdict judge_http(const Selection& selection, const HttpFacts& facts) {
  return judge(selection, [&](const Endpoint&, const Rule& rule, Side side) {
    return rule.http && fits(*rule.http, facts, side);
  });
}

std::optional<std::string_view> unreadable_name(const Selection& selection, const HttpFacts& facts,
                                                const Verdict& verdict) {
  if (verdict.rule != nullptr) return unreadable_in(*verdict.rule, facts);
  for (const Endpoint* endpoint : selection.covering) {
    for (const Rule& rule : endpoint->allow) {
      const auto name = unreadable_in(rule, facts);
      if (name && fits_method(*rule.http, facts.method) && fits_path(*rule.http, facts) &&
          !fits(*rule.http, facts, Side::allow))
        return name;
    }
  }
  return std::nullopt;
}

}  // namespace postern
