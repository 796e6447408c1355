#include "config/yaml_edit.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace postern {
namespace {

using Kind = YamlNode::Kind;

std::unique_ptr<YamlDocument> tree_of(std::string_view text) {
  Diagnostics ignored;
  auto document = parse_yaml(text, source_named("text"), ignored);
  if (!document) throw std::runtime_error("the text is not YAML that can be edited in place");
  return document;
}

// Without the outer brackets.
std::string flow_inside(const YamlNode& node) {
  const auto flow = [](const YamlNode& inner) -> std::string {
    if (inner.kind == Kind::map) return "{" + flow_inside(inner) + "}";
    if (inner.kind == Kind::list) return "[" + flow_inside(inner) + "]";
    if (inner.kind == Kind::null) return "null";
    const bool is_typed =
        parse_unsigned(inner.text) || inner.text == "true" || inner.text == "false";
    return is_typed ? inner.text : yaml_scalar(inner.text);
  };
  std::vector<std::string> parts;
  for (const YamlNode* item : node.items) parts.push_back(flow(*item));
  for (const auto [key, value] : node.members) parts.push_back(flow(*key) + ": " + flow(*value));
  return join(parts, ", ");
}

std::string indented(std::string_view lines, int column) {
  std::string text;
  for (const auto line : split(lines.substr(0, lines.size() - 1), '\n'))
    text.append(line.empty() ? 0 : column - 1, ' ').append(line).append("\n");
  return text;
}

// The last line on which one of its scalars starts.
int last_line_of(const YamlNode& node) {
  int last = node.kind == Kind::scalar ? node.line : 0;
  for (const YamlNode* item : node.items) last = std::max(last, last_line_of(*item));
  for (const auto [key, value] : node.members)
    last = std::max({last, key->line, last_line_of(*value)});
  return last;
}

// The deepest member on the path that exists, or null, and how many keys lead to it.
std::pair<const YamlNode::Member*, std::size_t> follow(const YamlNode& root, const YamlPath& path) {
  const YamlNode::Member* found = nullptr;
  std::size_t depth = 0;
  for (; depth < path.size(); ++depth) {
    const auto* next = member_of(found == nullptr ? root : *found->value, path[depth]);
    if (next == nullptr) break;
    found = next;
  }
  return {found, depth};
}

}  // namespace

std::string yaml_scalar(std::string_view text) {
  const bool has_other_type = text.empty() || is_digit(text[0]) || text[0] == '-' ||
                              text[0] == '.' || list_has("null,true,false,yes,no,on,off,y,n", text);
  return has_other_type || !is_alnum_or(text, "/._-") ? json_string(text) : std::string(text);
}

const YamlNode::Member* member_of(const YamlNode& map, std::string_view key) {
  const auto found = std::find_if(map.members.begin(), map.members.end(),
                                  [&](const auto& one) { return one.key->text == key; });
  return found == map.members.end() ? nullptr : &*found;
}

std::string with_yaml_members(const std::string& text, const YamlPath& map,
                              const std::string& members) {
  if (members.empty()) return text;
  YamlEditor editor(text);
  const auto [found, depth] = follow(editor.root(), map);
  std::string block = members;
  for (std::size_t missing = map.size(); missing > depth; --missing)
    block = yaml_scalar(map[missing - 1]) + ":\n" + indented(block, 3);
  editor.add_members(found, block);
  return std::move(editor).result();
}

std::string with_yaml_items(const std::string& text, const YamlPath& list,
                            const std::vector<std::string>& items) {
  if (items.empty()) return text;
  YamlEditor editor(text);
  if (const auto [found, depth] = follow(editor.root(), list); depth == list.size()) {
    editor.add_items(*found, items);
    return std::move(editor).result();
  }
  return with_yaml_members(
      text, {list.begin(), list.end() - 1},
      fmt::format("{}:\n  - {}\n", yaml_scalar(list.back()), join(items, "\n  - ")));
}

YamlEditor::YamlEditor(std::string_view text)
    : has_byte_order_mark_(text.starts_with(byte_order_mark)),
      line_end_(contains(text, "\r\n") ? "\r\n" : "\n"),
      text_(without_byte_order_mark(text)) {
  if (!text_.empty() && !text_.ends_with('\n')) text_ += line_end_;
  document_ = tree_of(text_);
  for (std::size_t start = 0; start < text_.size(); start = text_.find('\n', start) + 1)
    line_starts_.push_back(start);
  line_starts_.push_back(text_.size());
}

const YamlNode* YamlEditor::map_at(const Source& source) const {
  for (const YamlNode& node : document_->nodes) {
    if (node.kind == Kind::map && node.line == source.line && node.column == source.column)
      return &node;
  }
  return nullptr;
}

std::size_t YamlEditor::offset_of(const YamlNode& node) const {
  return line_starts_.at(node.line - 1) + node.column - 1;
}

bool YamlEditor::is_flow(const YamlNode& node) const {
  return (node.kind == Kind::map || node.kind == Kind::list) &&
         contains("{[", text_.substr(offset_of(node), 1));
}

bool YamlEditor::is_in_flow(const YamlNode& key) const {
  return std::ranges::any_of(document_->nodes, [&](const YamlNode& node) {
    return std::ranges::any_of(node.members, [&](const auto& one) { return one.key == &key; }) &&
           is_flow(node);
  });
}

std::size_t YamlEditor::end_of_scalar(const YamlNode& node, bool in_flow) const {
  const std::size_t start = offset_of(node);
  const char quote = text_.at(start);
  if (quote != '"' && quote != '\'') {
    if (text_.compare(start, node.text.size(), node.text) != 0 ||
        (!in_flow && node.text.find_first_of(",[]{}") != std::string::npos))
      throw std::runtime_error(fmt::format("put the value on line {} in quotes", node.line));
    return start + node.text.size();
  }
  std::size_t at = start + 1;
  while (true) {
    const bool is_escape = quote == '"' ? text_.at(at) == '\\' : text_.compare(at, 2, "''") == 0;
    if (!is_escape && text_.at(at) == quote) return at + 1;
    at += is_escape ? 2 : 1;
  }
}

// After the last line that belongs to a member of a mapping in block style.
std::size_t YamlEditor::end_of_block(const YamlNode::Member& member) const {
  const std::size_t key_indent = member.key->column - 1;
  std::size_t last = std::max(member.key->line, last_line_of(*member.value));
  for (std::size_t line = last + 1; line < line_starts_.size(); ++line) {
    const auto rest = std::string_view(text_).substr(line_starts_[line - 1]);
    const std::size_t indent = rest.find_first_not_of(" \t");
    const char first = rest[indent];
    if (first == '\r' || first == '\n') continue;
    if (indent > key_indent || first == ']' || first == '}') {
      last = line;
    } else if (first != '#') {
      break;
    }
  }
  return line_starts_[last];
}

// An edit of what an anchor names would change every place that refers to it.
void YamlEditor::require_own_value(const YamlNode::Member& member) const {
  if (member.value->kind == Kind::null) return;
  const std::size_t start = offset_of(*member.value);
  if (start < offset_of(*member.key) || text_.at(start) == '&') {
    throw std::runtime_error(fmt::format("'{}' on line {} is shared through a YAML anchor",
                                         printable(member.key->text), member.key->line));
  }
}

// It is null or {}, in one of several spellings.
void YamlEditor::set_empty_value(const YamlNode::Member& member, const std::string& value) {
  const std::size_t start = text_.find(':', end_of_scalar(*member.key, true)) + 1;
  const std::size_t end = text_.find_first_of(is_in_flow(*member.key) ? ",}#\r\n" : "#\r\n", start);
  insert(start, value,
         std::string_view(text_).substr(start, end - start).find_last_not_of(' ') + 1);
}

void YamlEditor::add_members(const YamlNode::Member* map, const std::string& members) {
  if (map != nullptr) require_own_value(*map);
  const YamlNode& parent = map == nullptr ? root() : *map->value;
  if (parent.kind == Kind::list || !parent.text.empty())
    throw std::runtime_error(fmt::format("expected a mapping on line {}", parent.line));
  const bool is_empty = parent.members.empty();
  if (map == nullptr ? is_flow(parent) : is_in_flow(*map->key) || (!is_empty && is_flow(parent))) {
    const auto inside = flow_inside(*tree_of(members)->root);
    if (is_flow(parent)) {
      insert(offset_of(parent) + 1, inside + (is_empty ? "" : ", "));
    } else {
      set_empty_value(*map, " {" + inside + "}");
    }
    // Flow style has no place for the comments.
    for (const auto line : split(members, '\n')) {
      if (contains(line, "  # ")) insert(0, fmt::format("# {}\n", trim(line)));
    }
  } else if (!is_empty) {
    const auto last = std::ranges::max(parent.members, {}, [](auto one) { return one.key->line; });
    insert(end_of_block(map == nullptr ? last : *map), indented(members, last.key->column));
  } else if (map != nullptr) {
    set_empty_value(*map, "");
    insert(end_of_block(*map), indented(members, map->key->column + 2));
  } else {
    insert(text_.size(), members);
  }
}

void YamlEditor::add_items(const YamlNode::Member& list, const std::vector<std::string>& items) {
  require_own_value(list);
  const YamlNode& value = *list.value;
  const auto all = join(items, ", ");
  if (value.kind == Kind::null) return set_empty_value(list, " [" + all + "]");
  if (value.kind == Kind::map)
    throw std::runtime_error(fmt::format("expected a list on line {}", value.line));
  if (value.kind == Kind::scalar) {
    insert(offset_of(value), "[");
    insert(end_of_scalar(value, is_in_flow(*list.key)), ", " + all + "]");
  } else if (is_flow(value)) {
    insert(offset_of(value) + 1, all + (value.items.empty() ? "" : ", "));
  } else {
    insert(end_of_block(list), indented("- " + join(items, "\n- ") + "\n", value.column));
  }
}

void YamlEditor::prepend_member(const YamlNode& map, const std::string& member) {
  const YamlNode& first = *map.members.at(0).key;
  insert(offset_of(first),
         member + (is_flow(map) ? ", " : "\n" + std::string(first.column - 1, ' ')));
}

void YamlEditor::replace(const YamlNode::Member& old, const std::string& member) {
  require_own_value(old);
  const std::size_t start = offset_of(*old.key);
  insert(start, member, end_of_scalar(*old.value, true) - start);
}

void YamlEditor::insert(std::size_t offset, std::string added, std::size_t removed) {
  edits_.emplace(offset, Edit{removed, std::move(added)});
}

std::string YamlEditor::result() && {
  for (const auto& [offset, edit] : edits_) {
    const auto lines = split(edit.added, '\n');
    text_.replace(offset, edit.removed, join({lines.begin(), lines.end()}, line_end_));
  }
  return has_byte_order_mark_ ? std::string(byte_order_mark) + text_ : std::move(text_);
}

}  // namespace postern
