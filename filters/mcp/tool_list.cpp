#include "filters/mcp/tool_list.hpp"

#include <vector>

#include <fmt/format.h>

#include "base/json/json.hpp"
#include "base/text.hpp"

// This finds its way by brackets and quotes alone. A parser would not say where a value stood, and
// would refuse or round what schemas do hold, such as a maximum of 2^64.
namespace postern::mcp {
namespace {

using Parts = std::vector<std::string_view>;

// The place of the quote that closes the string which opens at `at`, or the end.
std::size_t closing_quote(std::string_view text, std::size_t at) {
  for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
  return std::min(at, text.size());
}

// An array's items, or an object's members. None if `value` does not open with `bracket`.
Parts parts_of(std::string_view value, char bracket) {
  if (!value.starts_with(bracket)) return {};
  Parts parts;
  std::size_t depth = 0;
  for (std::size_t at = 0, start = 1; at < value.size(); ++at) {
    const char c = value[at];
    if (c == '"') at = closing_quote(value, at);
    if (c == '[' || c == '{') ++depth;
    if (c == ']' || c == '}') --depth;
    if (depth > 1 || (depth == 1 && c != ',')) continue;
    const std::string_view part = trim(value.substr(start, at - start));
    if (!part.empty()) parts.push_back(part);
    if (depth == 0) return parts;
    start = at + 1;
  }
  return {};
}

std::optional<std::string> string_in(std::string_view value) {
  const auto document = json::Document::parse(value);
  if (!document || !document->root().is_string()) return std::nullopt;
  return std::string(document->root().text());
}

// Empty if there is none. Of a repeated key, clients take the last.
std::string_view value_of(const Parts& members, std::string_view key) {
  std::string_view value;
  for (const std::string_view member : members) {
    const std::string_view written = member.substr(0, closing_quote(member, 0) + 1);
    if (string_in(written) == key) value = trim(cut(member.substr(written.size()), ':').second);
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
  const Parts result = parts_of(value_of(parts_of(message, '{'), "result"), '{');
  const std::string_view list = value_of(result, "tools");
  Parts tools = parts_of(list, '[');
  const auto is_hidden = [&](std::string_view tool) {
    const auto name = string_in(value_of(parts_of(tool, '{'), "name"));
    return !name || !keeps(*name);
  };
  if (std::erase_if(tools, is_hidden) == 0) return;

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
  for (const std::string_view message : parts_of(root, '[')) edit_message(message, keeps, editor);
  return std::move(editor).result();
}

}  // namespace postern::mcp
