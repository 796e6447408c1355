#include "policy/quiet.hpp"

#include "base/text.hpp"

namespace postern {
namespace {

// A push starts with GET info/refs, as a fetch does, and a record lacks the query that tells them
// apart. So only a rule that names the repository, or that path, silences it.
bool may_hide_push(const QuietRule& rule, std::string_view path) {
  constexpr std::string_view refs = "/info/refs";
  if (!lowercase(path).ends_with(refs)) return false;
  if (!rule.path) return true;
  const std::string_view pattern = rule.path->pattern();
  return !pattern.ends_with(refs) &&
         !pattern.starts_with(path.substr(0, path.size() - refs.size()));
}

}  // namespace

bool is_push(std::string_view path, std::string_view operation) {
  if (path.ends_with('/')) path.remove_suffix(1);
  return lowercase(path).ends_with("/git-receive-pack") || operation.starts_with("push refs/") ||
         operation.starts_with("delete refs/");
}

bool is_quiet(const Policy& policy, const RefusedRequest& request) {
  if (list_has("deny_rule_matched,credential_misuse,tainted", request.reason) ||
      is_push(request.path, request.operation)) {
    return false;
  }
  const auto fits = [](const std::optional<Glob>& glob, std::string_view text) {
    return !glob || (!text.empty() && glob->matches(text));
  };
  return std::ranges::any_of(policy.quiet(), [&](const auto& rule) {
    if (may_hide_push(*rule, request.path)) return false;
    return fits(rule->host, request.host) && fits(rule->path, request.path) &&
           (rule->binary.any.empty() || rule->binary.matches(request.binary));
  });
}

}  // namespace postern
