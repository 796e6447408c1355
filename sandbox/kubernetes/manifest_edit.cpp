#include "sandbox/kubernetes/manifest_edit.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include <boost/json/value.hpp>

#include "base/json/write.hpp"
#include "base/text.hpp"
#include "config/yaml_edit.hpp"

namespace postern::kubernetes {
namespace {

using boost::json::array;
using boost::json::object;
using Kind = Node::Kind;

bool has_children(const Json& value) {
  return (value.is_object() && !value.get_object().empty()) ||
         (value.is_array() && !value.get_array().empty());
}

// How JSON is laid out: on one line if `step` is empty.
struct Layout {
  std::string margin;
  std::string step;

  std::string separator() const { return step.empty() ? ", " : ",\n" + margin; }
};

std::string as_flow(const Json& value, const Layout& layout = {});

// Without the brackets.
std::string flow_inside(const Json& value, const Layout& layout) {
  std::vector<std::string> parts;
  if (value.is_array()) {
    for (const Json& item : value.get_array()) parts.push_back(as_flow(item, layout));
  } else {
    for (const auto& member : value.get_object())
      parts.push_back(json_string(member.key()) + ": " + as_flow(member.value(), layout));
  }
  return join(parts, layout.separator());
}

// JSON, which is YAML too.
std::string as_flow(const Json& value, const Layout& layout) {
  if (!has_children(value)) return json::serialize(value);
  const Layout inner{layout.margin + layout.step, layout.step};
  std::string inside = flow_inside(value, inner);
  if (!layout.step.empty()) inside = "\n" + inner.margin + inside + "\n" + layout.margin;
  return value.is_array() ? "[" + inside + "]" : "{" + inside + "}";
}

std::string as_scalar(const Json& value) {
  return value.is_string() ? yaml_scalar(value.get_string()) : json::serialize(value);
}

// Whole lines, for a value that has children.
std::string as_block(const Json& value, std::size_t indent) {
  const std::string margin(indent, ' ');
  std::string lines;
  if (value.is_array()) {
    for (const Json& item : value.get_array()) {
      lines += margin + "- ";
      lines += has_children(item) ? as_block(item, indent + 2).substr(indent + 2)
                                  : as_scalar(item) + "\n";
    }
    return lines;
  }
  for (const auto& member : value.get_object()) {
    lines += margin + yaml_scalar(member.key()) + ":";
    lines += has_children(member.value()) ? "\n" + as_block(member.value(), indent + 2)
                                          : " " + as_scalar(member.value()) + "\n";
  }
  return lines;
}

// For each item of a list, its index in `wanted`, or nothing if it is to go. Indexes ascend.
std::vector<std::optional<std::size_t>> match_items(const Node& list, const array& wanted) {
  std::vector<std::optional<std::size_t>> places;
  std::size_t next = 0;
  for (const Node* child : list.children) {
    const Json item = value_of(*child);
    const auto name = text_at(item, "name");
    const auto is_same = [&](const Json& other) {
      if (!name.empty()) return text_at(other, "name") == name;
      return wanted.size() == list.children.size() || other == item;
    };
    const Json* found = std::find_if(wanted.begin() + next, wanted.end(), is_same);
    if (found != wanted.end()) next = found - wanted.begin() + 1;
    places.push_back(found == wanted.end() ? std::nullopt : std::optional(next - 1));
  }
  return places;
}

// Nodes are visited in the order of the text, so an anchor's new value is known at its aliases.
class Editor {
 public:
  explicit Editor(std::string_view text) : text_(text) {}

  // `key` is the node's own, if it is the value in a block mapping.
  void edit(const Node& node, const Json& wanted, const Node* key = nullptr) {
    if (node.has_anchor) anchors_[&node] = wanted;
    const bool can_grow = !node.children.empty() && has_children(wanted);
    if (can_grow && node.kind == Kind::map && wanted.is_object()) return edit_map(node, wanted);
    if (can_grow && node.kind == Kind::list && wanted.is_array()) return edit_list(node, wanted);
    const auto anchor = anchors_.find(node.target);
    const bool is_right = node.kind == Kind::alias
                              ? anchor != anchors_.end() && anchor->second == wanted
                              : value_of(node) == wanted;
    if (!is_right) replace(node, wanted, key);
  }

  std::string result() {
    const std::size_t first_break = text_.find('\n');
    const bool has_crlf =
        first_break != std::string_view::npos && first_break > 0 && text_[first_break - 1] == '\r';
    std::string text;
    std::size_t done = 0;
    for (const auto& [offset, one] : edits_) {
      if (offset > done) text += text_.substr(done, offset - done);
      const auto lines = split(one.added, '\n');
      text += join({lines.begin(), lines.end()}, has_crlf ? "\r\n" : "\n");
      done = std::max(done, one.end);
    }
    return text.append(text_.substr(done));
  }

 private:
  struct Edit {
    std::size_t end;
    std::string added;
  };

  std::size_t line_of(std::size_t at) const { return at == 0 ? 0 : text_.rfind('\n', at - 1) + 1; }
  std::size_t column_of(std::size_t at) const { return at - line_of(at); }
  std::size_t line_after(std::size_t at) const {
    return std::min(text_.find('\n', at), text_.size() - 1) + 1;
  }
  std::string margin_of(std::size_t at) const {
    const auto line = text_.substr(line_of(at), column_of(at));
    return std::string(line.substr(0, line.find_first_not_of(" \t")));
  }
  std::size_t indent_of(const Node& block) const {
    return column_of(block.kind == Kind::map ? block.children.front()->start : block.begin);
  }

  // That of the children of a flow collection.
  Layout layout_in(const Node& node) const {
    const std::size_t first = node.children.front()->start;
    if (!contains(text_.substr(node.begin, first - node.begin), "\n")) return {};
    const std::string margin = margin_of(first);
    const std::size_t outer = margin_of(node.begin).size();
    return {margin, outer < margin.size() ? margin.substr(outer) : "  "};
  }

  void splice(std::size_t from, std::size_t to, std::string added) {
    edits_.emplace(from, Edit{to, std::move(added)});
  }
  void insert(std::size_t at, std::string added) { splice(at, at, std::move(added)); }

  void insert_lines_after(std::size_t at, const std::string& lines) {
    const bool is_unended = line_after(at) == text_.size() && !text_.ends_with('\n');
    insert(line_after(at), is_unended ? "\n" + lines.substr(0, lines.size() - 1) : lines);
  }

  // Members or items, after the child `previous`, or else first.
  void insert_children(const Node& node, const Node* previous, const Json& added) {
    if (!has_children(added)) return;
    if (!node.is_flow) {
      insert_lines_after(previous == nullptr ? node.lead : previous->end,
                         as_block(added, indent_of(node)));
      return;
    }
    const Layout layout = layout_in(node);
    if (previous == nullptr) {
      insert(node.children.front()->start, flow_inside(added, layout) + layout.separator());
    } else {
      insert(previous->end, layout.separator() + flow_inside(added, layout));
    }
  }

  void replace(const Node& node, const Json& wanted, const Node* key = nullptr) {
    const std::size_t with_tag = node.has_anchor ? node.begin : node.start;
    if (!node.is_flow && !node.children.empty()) {
      const std::size_t indent = indent_of(node);
      std::string lines = has_children(wanted) ? as_block(wanted, indent).substr(indent)
                                               : "  " + as_scalar(wanted) + "\n";
      lines.pop_back();
      const std::size_t from = node.kind == Kind::map ? node.children.front()->start : node.begin;
      splice(from, node.end, std::move(lines));
    } else if (key != nullptr && has_children(wanted)) {
      std::size_t from = with_tag;
      while (from > 0 && text_[from - 1] == ' ') --from;
      splice(from, node.end, "");
      insert_lines_after(node.end, as_block(wanted, column_of(key->start) + 2));
    } else {
      splice(with_tag, node.end, (with_tag == node.end ? " " : "") + as_flow(wanted));
    }
  }

  // Returns what the value of a `<<` key merges afterwards. No key can undo a merged one, so a
  // source that has one too many is written out without it.
  object edit_merge(const Node& value, const object& wanted) {
    object merged;
    for (const Node* source : merge_sources(value)) {
      const auto anchor = anchors_.find(source->target);
      const Json now = anchor != anchors_.end() ? anchor->second : value_of(*source);
      object kept;
      for (const auto& member : now.as_object()) {
        if (wanted.contains(member.key())) kept.emplace(member.key(), member.value());
      }
      merged.insert(kept.begin(), kept.end());
      edit(*source, kept);
    }
    return merged;
  }

  void edit_map(const Node& map, const Json& value) {
    const object& wanted = value.get_object();
    std::set<std::string_view> own;
    for (std::size_t index = 0; index < map.children.size(); index += 2) {
      const Node& key = map.children[index]->resolved();
      if (key.is_merge_key()) continue;
      if (!wanted.contains(key.text)) return replace(map, value);
      own.insert(key.text);
    }
    object merged;
    for (std::size_t index = 0; index + 1 < map.children.size(); index += 2) {
      const Node& key = *map.children[index];
      const Node& child = *map.children[index + 1];
      if (key.has_anchor) anchors_[&key] = value_of(key);
      if (key.resolved().is_merge_key()) {
        merged = edit_merge(child, wanted);
      } else {
        edit(child, wanted.at(key.resolved().text), map.is_flow ? nullptr : &key);
      }
    }
    object added;
    for (const auto& member : wanted) {
      const Json* inherited = merged.if_contains(member.key());
      if (!own.contains(member.key()) && (inherited == nullptr || *inherited != member.value()))
        added.emplace(member.key(), member.value());
    }
    insert_children(map, map.children.back(), added);
  }

  void edit_list(const Node& list, const Json& value) {
    const array& wanted = value.get_array();
    const auto places = match_items(list, wanted);
    if (list.is_flow && std::ranges::any_of(places, [](auto place) { return !place; }))
      return replace(list, value);
    const Node* previous = nullptr;
    const Json* next = wanted.begin();
    for (std::size_t index = 0; index < places.size(); ++index) {
      const Node& item = *list.children[index];
      if (const auto place = places[index]) {
        const Json* own = wanted.begin() + *place;
        insert_children(list, previous, array(next, own));
        edit(item, *own);
        next = own + 1;
      } else {
        splice(line_of(text_.rfind('-', item.start - 1)), line_after(item.end), "");
      }
      previous = &item;
    }
    insert_children(list, previous, array(next, wanted.end()));
  }

  std::string_view text_;
  std::map<const Node*, Json> anchors_;     // With their new values.
  std::multimap<std::size_t, Edit> edits_;  // By offset, and then in the order of their making.
};

}  // namespace

std::string with_values(std::string_view text, const ManifestTree& tree,
                        std::span<const Json> wanted) {
  Editor editor(text);
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    if (value_of(*tree.documents[index]) != wanted[index])
      editor.edit(*tree.documents[index], wanted[index]);
  }
  return editor.result();
}

}  // namespace postern::kubernetes
