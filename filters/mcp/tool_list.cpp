#include "filters/mcp/tool_list.hpp"

#include <vector>

#include <fmt/format.h>

#include "base/json/json.hpp"
#include "base/json/scanner.hpp"
#include "base/text.hpp"

// This edits the text in place, because clients read replies that a parser would refuse.
namespace postern::mcp {
namespace {

using json::Child;
using json::children_of;

std::optional<std::string> string_in(std::string_view value) {
  const auto document = json::Document::parse(value);
  if (!document || !document->root().is_string()) return std::nullopt;
  return std::string(document->root().text());
}

// Empty if there is none. Of a repeated key, clients take the last.
std::string_view value_of(const std::vector<Child>& members, std::string_view key) {
  std::string_view value;
  for (const Child& member : members) {
    if (string_in(member.key) == key) value = member.value;
  }
  return value;
}

// Copies a text, with some of its parts replaced. They must be given in order.
class Editor {
 public:
  explicit Editor(std::string_view text) : rest_(text) {}

  void replace(std::string_view part, std::string_view by) {
    edited_.append(rest_.begin(), part.begin()).append(by);
    rest_ = {part.end(), rest_.end()};
  }
  std::optional<std::string> result() && {
    if (edited_.empty()) return std::nullopt;
    return std::move(edited_.append(rest_));
  }

 private:
  std::string_view rest_;
  std::string edited_;
};

void edit_message(std::string_view message, const KeepsTool& keeps, Editor& editor) {
  const auto result = children_of(value_of(children_of(message, '{'), "result"), '{');
  const std::string_view list = value_of(result, "tools");
  const auto listed = children_of(list, '[');
  std::vector<std::string_view> tools;
  for (const Child& tool : listed) {
    const auto name = string_in(value_of(children_of(tool.value, '{'), "name"));
    if (name && keeps(*name)) tools.push_back(tool.value);
  }
  if (tools.size() == listed.size()) return;

  // The list is now this policy's own, and a shared cache must not give it to others.
  const std::string_view scope = value_of(result, "cacheScope");
  const bool scope_is_first = !scope.empty() && scope.begin() < list.begin();
  if (scope_is_first) editor.replace(scope, R"("private")");
  editor.replace(list, fmt::format("[{}]", fmt::join(tools, ",")));
  if (!scope.empty() && !scope_is_first) editor.replace(scope, R"("private")");
}

}  // namespace

std::optional<std::string> without_hidden_tools(std::string_view text, const KeepsTool& keeps) {
  Editor editor(text);
  const std::string_view root =
      trim(text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
  edit_message(root, keeps, editor);
  for (const Child& message : children_of(root, '[')) edit_message(message.value, keeps, editor);
  return std::move(editor).result();
}

}  // namespace postern::mcp
