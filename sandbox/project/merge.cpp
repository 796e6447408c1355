#include "sandbox/project/merge.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/yaml_edit.hpp"

namespace postern {
namespace {

using Kind = YamlNode::Kind;
using Child = YamlNode::Member;  // A list's item has no key.

// On one line, with a mapping's keys in order, so that it is equal for equal content.
std::string flow_text(const YamlNode& node) {
  if (node.kind == Kind::null) return "null";
  if (node.kind == Kind::scalar) {
    const bool is_typed = parse_unsigned(node.text) || list_has("true, false", node.text);
    return is_typed ? node.text : yaml_scalar(node.text);
  }
  std::vector<std::string> parts;
  for (const auto [key, value] : node.members)
    parts.push_back(flow_text(*key) + ": " + flow_text(*value));
  std::ranges::sort(parts);
  for (const YamlNode* item : node.items) parts.push_back(flow_text(*item));
  return node.kind == Kind::map ? "{" + join(parts, ", ") + "}" : "[" + join(parts, ", ") + "]";
}

std::string flow_text(const Child& child) {
  return (child.key != nullptr ? flow_text(*child.key) + ": " : "") + flow_text(*child.value);
}

// The lines of a child that starts its own line, without their indent. A member has the comments
// above it, and an item has no dash.
std::optional<std::string> block_text(std::string_view source, const Child& child) {
  const auto lines = split(source, '\n');
  const bool is_item = child.key == nullptr;
  const YamlNode& start = is_item ? *child.value : *child.key;
  const std::size_t indent = start.column - 1;
  std::size_t first = start.line - 1;
  std::size_t last = first;
  if (trim(lines[first].substr(0, indent)) != (is_item ? "-" : "")) return std::nullopt;
  const auto depth = [&](std::size_t line) { return lines[line].find_first_not_of(' '); };
  while (!is_item && first > 0 && depth(first - 1) == indent && lines[first - 1][indent] == '#')
    --first;
  for (std::size_t line = last + 1; line < lines.size(); ++line) {
    if (trim(lines[line]).empty()) continue;
    if (depth(line) < indent + (is_item ? 0 : 1)) break;
    last = line;
  }
  std::string text;
  for (std::size_t line = first; line <= last; ++line) {
    text.append(line == first ? "" : is_item ? "\n  " : "\n");
    text.append(lines[line].substr(std::min(indent, lines[line].size())));
  }
  return text;
}

// A single value stands for a list of one.
std::vector<Child> children_of(const YamlNode& node) {
  std::vector<Child> children = node.members;
  for (const YamlNode* item : node.items) children.push_back({nullptr, item});
  if (node.kind == Kind::scalar) children.push_back({nullptr, &node});
  return children;
}

// What makes it the same child in both documents: a key, a route's name, an endpoint's place, or
// else all its content.
std::string identity_of(const Child& child, std::string_view parent) {
  if (child.key != nullptr) return child.key->text;
  const auto identifies = [&](std::string_view key) {
    return (parent.ends_with("/routes") && key == "name") ||
           (parent.ends_with("/endpoints") && list_has("host, port, path, protocol", key));
  };
  YamlNode part{.kind = Kind::map};
  for (const Child& member : child.value->members) {
    if (identifies(member.key->text)) part.members.push_back(member);
  }
  return flow_text(part.members.empty() ? *child.value : part);
}

// Without the first, every binary may call a model, and to add it would take that away. The second
// is a command, to which a word cannot be added.
bool has_default(std::string_view path) {
  return path == "/inference/binaries" || path.starts_with("/approvals/notify/");
}

struct Addition {
  Child parent;  // In the text.
  Child child;   // In the fragment.
  std::string path;
};

std::optional<Addition> first_missing(const Child& have, const YamlNode& want,
                                      const std::string& path,
                                      const std::set<std::string>& offered) {
  if (want.kind != Kind::map && want.kind != Kind::list) return std::nullopt;
  // A value of another type, such as `approvals: off`, is the user's choice.
  if (have.value->kind != Kind::null && (have.value->kind == Kind::map) != (want.kind == Kind::map))
    return std::nullopt;
  const auto present = children_of(*have.value);
  for (const Child& child : children_of(want)) {
    const std::string identity = identity_of(child, path);
    const std::string below = fmt::format("{}/{}", path, identity);
    const auto same = std::ranges::find(present, identity,
                                        [&](const Child& one) { return identity_of(one, path); });
    if (same != present.end()) {
      if (auto found = first_missing(*same, *child.value, below, offered)) return found;
    } else if (!offered.contains(below) && !has_default(below)) {
      return Addition{have, child, below};
    }
  }
  return std::nullopt;
}

void note_offered(const YamlNode& node, const std::string& path, std::set<std::string>& offered) {
  if (node.kind == Kind::scalar) return;
  for (const Child& child : children_of(node)) {
    const std::string below = fmt::format("{}/{}", path, identity_of(child, path));
    offered.insert(below);
    note_offered(*child.value, below, offered);
  }
}

void make(const Addition& addition, std::string_view text, std::string_view fragment,
          YamlEditor& editor) {
  const auto& [parent, child, path] = addition;
  const YamlNode& node = *parent.value;
  const bool is_root = &node == &editor.root();
  if (child.key == nullptr) {
    const auto line = node.kind == Kind::list ? split(text, '\n').at(node.line - 1) : "";
    const auto block = trim(line).starts_with("- ") && line.at(node.column - 1) == '-'
                           ? block_text(fragment, child)
                           : std::nullopt;
    editor.add_items(parent, {block.value_or(flow_text(child))});
  } else if (parent.key == nullptr && !is_root) {
    editor.prepend_member(node, flow_text(child));
  } else if (path == "/inference/hosts") {
    editor.add_members(&parent, "hosts: [inference.local]\n");  // The default, to be added to.
  } else {
    const std::string lines = block_text(fragment, child).value_or(flow_text(child)) + "\n";
    editor.add_members(is_root ? nullptr : &parent, is_root ? "\n" + lines : lines);
  }
}

}  // namespace

std::string merge_yaml(std::string text, std::string_view fragment,
                       std::set<std::string>& offered) {
  if (fragment.empty()) return text;
  const YamlEditor wanted(fragment);
  for (std::string last;;) {
    YamlEditor editor(text);
    const auto addition = first_missing({nullptr, &editor.root()}, wanted.root(), "", offered);
    if (!addition) break;
    if (addition->path == last) throw std::runtime_error(fmt::format("{} has no place", last));
    last = addition->path;
    make(*addition, text, fragment, editor);
    text = std::move(editor).result();
  }
  note_offered(wanted.root(), "", offered);
  return text;
}

}  // namespace postern
