#include "sandbox/project/merge.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>

#include <fmt/core.h>

#include "base/text.hpp"
#include "sandbox/project/yaml_text.hpp"

namespace postern {
namespace {

using Kind = YamlNode::Kind;
using Child = YamlNode::Member;  // A list's item has no key.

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
    } else if (!offered.contains(below)) {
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

}  // namespace

std::string merge_yaml(std::string text, const std::string& file, std::string_view fragment,
                       std::set<std::string>& offered) {
  if (fragment.empty()) return text;
  const YamlText wanted(std::string(fragment), "a recipe's " + file);
  for (std::string last;;) {
    const YamlText current(text, file);
    const auto addition = first_missing({nullptr, &current.root()}, wanted.root(), "", offered);
    if (!addition) break;
    if (addition->path == last)
      throw std::runtime_error(fmt::format("{}: cannot add {}", file, last));
    last = addition->path;
    text = current.with_child(addition->parent, wanted, addition->child);
  }
  note_offered(wanted.root(), "", offered);
  return text;
}

}  // namespace postern
