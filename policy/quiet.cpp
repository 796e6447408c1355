#include "policy/quiet.hpp"

#include "base/text.hpp"

namespace postern {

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
    return fits(rule->host, request.host) && fits(rule->path, request.path) &&
           (rule->binary.any.empty() || rule->binary.matches(request.binary));
  });
}

}  // namespace postern
