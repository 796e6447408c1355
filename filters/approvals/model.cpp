#include "filters/approvals/model.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text.hpp"

namespace postern::approvals {
namespace {

bool has_item(const std::vector<std::string>& items, std::string_view item) {
  return std::ranges::find(items, item) != items.end();
}

bool fits_method(const Scope& scope, std::string_view method) {
  return scope.method == method || (scope.method == "*" && method != tunnel_method) ||
         (scope.method == "GET" && method == "HEAD");
}

bool fits_operations(const Scope& scope, const Question& flow) {
  if (scope.operations.empty() || flow.is_prelude) return true;
  const auto is_listed = [&](const std::string& item) { return has_item(scope.operations, item); };
  return !flow.operations.empty() && (has_item(scope.operations, any_operation) ||
                                      std::ranges::all_of(flow.operations, is_listed));
}

bool has_scope_for(const Answer& grant, const Question& flow, std::string_view method) {
  for (std::size_t index = 0; index < grant.scopes.size(); ++index) {
    const Scope& scope = grant.scopes[index];
    const auto& glob = grant.globs[index];
    if (scope.host == flow.host && scope.port == flow.port && fits_method(scope, method) &&
        (scope.binary.empty() || scope.binary == flow.binary) &&
        (scope.is_glob ? glob && glob->matches(flow.path) : scope.path == flow.path) &&
        fits_operations(scope, flow))
      return true;
  }
  return false;
}

bool is_same_request(const Question& asked, const Question& flow) {
  if (!asked.push.empty() && asked.push == flow.push && (asked.is_prelude || flow.is_prelude))
    return true;
  return !asked.fingerprint.empty() && asked.fingerprint == flow.fingerprint;
}

}  // namespace

Time now() { return std::chrono::floor<Time::duration>(std::chrono::system_clock::now()); }

std::string topic_of(Denial::Kind kind, std::string_view detail) {
  constexpr std::array names{"entry", "rule", "operation", "limit", "ask", "exception"};
  return fmt::format("{}{}{}", names.at(static_cast<std::size_t>(kind)), detail.empty() ? "" : ":",
                     detail);
}

bool is_of_kind(std::string_view topic, Denial::Kind kind) {
  return cut(topic, ':').first == topic_of(kind);
}

bool Question::has(Denial::Kind kind) const {
  return std::ranges::any_of(topics, [&](const auto& topic) { return is_of_kind(topic, kind); });
}

void Answer::compile() {
  globs.assign(scopes.size(), std::nullopt);
  for (std::size_t index = 0; index < scopes.size(); ++index) {
    if (!scopes[index].is_glob) continue;
    if (auto glob = Glob::compile(scopes[index].path, Separator::slash))
      globs[index] = std::move(*glob);
  }
}

bool Answer::lifts(const Question& flow, std::string_view topic) const {
  if (!is_grant()) return false;
  if (scopes.empty()) return has_item(topics, topic) && is_same_request(about, flow);
  const auto has_scope = [&](std::string_view method) {
    return has_scope_for(*this, flow, method);
  };
  if (!has_scope(flow.method) || !std::ranges::all_of(flow.other_methods, has_scope)) return false;
  // The methods that a request amounts to are among `other_methods`.
  return has_item(topics, is_of_kind(topic, Denial::Kind::rule) ? cut(topic, ':').first : topic);
}

}  // namespace postern::approvals
