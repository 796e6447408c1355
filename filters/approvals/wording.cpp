#include "filters/approvals/wording.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/approvals/operations.hpp"
#include "policy/authority.hpp"

namespace postern::approvals {
namespace {

// A program's name is the workload's choice, and must not pass for more of the line.
std::string word(std::string_view text) {
  return is_alnum_or(text, "/._+-@") ? std::string(text) : json_string(text);
}

std::string name_in(std::string_view path) { return word(path.substr(path.rfind('/') + 1, 60)); }

std::string place(const std::string& host, std::uint16_t port, std::string_view path) {
  return Authority{host, port}.in_url(true) + printable(path);
}

// The nearest that is neither a shell nor a part of the same tool.
std::string_view parent_of(const Question& question) {
  for (const std::string& ancestor : question.ancestors) {
    const std::string name = ancestor.substr(ancestor.rfind('/') + 1);
    if (ancestor != question.binary && !list_has("sh,bash,dash,zsh,env,timeout,git,postern", name))
      return ancestor;
  }
  return {};
}

std::string operations_in(const Scope& scope) {
  const auto session = mcp_session_operations();
  std::vector<std::string> items;
  for (const std::string& item : scope.operations) {
    if (item == any_operation) return "an MCP session, with any tool";
    const bool is_session = scope.protocol == "mcp" && scope.operations.size() >= session.size() &&
                            std::ranges::count(session, item) > 0;
    if (!is_session) items.push_back(item);
  }
  const bool has_session = items.size() < scope.operations.size();
  if (items.empty()) return "an MCP session, with no tool";
  return fmt::format("{}{}{}", has_session ? "an MCP session, with " : "", join(items, ", "),
                     scope.protocol == "git" ? "" : ", with any arguments");
}

// Empty if it goes without saying, beside the other scopes.
std::string line_for(const Scope& scope, const std::vector<Scope>& all,
                     const std::vector<std::string>& limits) {
  const std::string where = place(scope.host, scope.port, scope.path);
  if (scope.method == tunnel_method)
    return fmt::format("any bytes, unread, to {}", Authority{scope.host, scope.port}.text());
  if (scope.protocol == "inference") {
    return fmt::format("model calls to {}{}{}", place(scope.host, scope.port, ""),
                       limits.empty() ? "" : ", with the provider's ", join(limits, ", "));
  }
  if (all.size() > 1 && scope.method != "POST" && list_has("git,mcp", scope.protocol)) return {};
  if (scope.protocol == "git") {
    const std::string repository = where.substr(0, where.rfind('/'));
    if (!where.ends_with("/git-receive-pack")) return "git fetch from " + repository;
    std::vector<std::string> items = limits;
    for (const std::string& item : scope.operations) {
      if (std::ranges::count(items, item) == 0) items.push_back(item);
    }
    return fmt::format("git push to {}: {}", repository,
                       items.empty() ? "any ref that no git.push forbids" : join(items, ", "));
  }
  const std::string_view method =
      scope.method == "*" ? "any method on" : std::string_view(scope.method);
  if (scope.operations.empty()) return fmt::format("{} {}", method, where);
  return fmt::format("{} {}: {}", method, where, operations_in(scope));
}

std::vector<std::string> lines_for(const std::vector<Scope>& scopes,
                                   const std::vector<std::string>& topics) {
  std::vector<std::string> limits;
  for (const std::string& topic : topics) {
    if (is_of_kind(topic, Denial::Kind::limit)) limits.emplace_back(cut(topic, ':').second);
  }
  std::vector<std::string> lines;
  for (const Scope& scope : scopes) {
    const std::string line = line_for(scope, scopes, limits);
    if (line.empty()) continue;
    lines.push_back(printable(fmt::format(
        "{}, for {}", line, scope.binary.empty() ? "every program" : word(scope.binary))));
  }
  return lines;
}

std::string request_in(const Question& question) {
  if (question.method == tunnel_method)
    return "a tunnel to " + Authority{question.host, question.port}.text();
  std::string text = question.method;
  for (const std::string& method : question.other_methods) text += "+" + word(method.substr(0, 20));
  text += " " + place(question.host, question.port, question.path);
  std::vector<std::string> items = question.operations;
  for (const std::string& topic : question.topics) {
    if (question.protocol == "inference" && is_of_kind(topic, Denial::Kind::limit))
      items.emplace_back(cut(topic, ':').second);
  }
  if (question.is_prelude) items.emplace_back("(the start of a push)");
  return printable(items.empty() ? text : fmt::format("{}  {}", text, join(items, ", ")));
}

std::vector<std::string> same_request(const Question& question, bool is_once) {
  if (question.is_prelude) {
    return {fmt::format("{}, to any ref that no git.push forbids: {}",
                        is_once ? "one push" : "pushes", request_in(question))};
  }
  return {fmt::format("this very request{}: {}", is_once ? ", once" : "", request_in(question))};
}

}  // namespace

std::string summary_of(const Question& question) {
  std::string caller = question.binary.empty() ? "(any program)" : name_in(question.binary);
  if (const auto parent = parent_of(question); !parent.empty())
    caller += fmt::format(" (from {})", name_in(parent));
  if (!question.is_proposal) return fmt::format("{}  {}", caller, request_in(question));
  const std::size_t others = question.scopes.size() - 1;
  return fmt::format("{}  proposes {}{}", caller, request_in(question),
                     others == 0 ? "" : fmt::format(" and {} more", others));
}

std::vector<std::string> opened_by(const Answer& grant) {
  if (!grant.scopes.empty()) return lines_for(grant.scopes, grant.topics);
  return same_request(grant.about, grant.kind == Answer::Kind::once);
}

std::vector<std::string> opened_by(const Question& question) {
  if (!question.scopes.empty()) return lines_for(question.scopes, question.topics);
  return same_request(question, question.is_once_only());
}

}  // namespace postern::approvals
