#include "cli/suggest/splice.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/suggest/literal.hpp"
#include "config/yaml.hpp"

namespace postern::suggest {
namespace {

const YamlNode::Member* member_of(const YamlNode& map, std::string_view key) {
  const auto found = std::find_if(map.members.begin(), map.members.end(),
                                  [&](const auto& one) { return one.key->text == key; });
  return found == map.members.end() ? nullptr : &*found;
}

std::unique_ptr<YamlDocument> tree_of(std::string_view text) {
  Diagnostics ignored;
  auto document = parse_yaml(text, source_named("policy"), ignored);
  if (!document) throw std::logic_error("a suggestion is not YAML");
  return document;
}

// Without the outer brackets.
std::string flow_inside(const YamlNode& node) {
  const auto flow = [](const YamlNode& inner) {
    if (inner.kind == YamlNode::Kind::map) return "{" + flow_inside(inner) + "}";
    if (inner.kind == YamlNode::Kind::list) return "[" + flow_inside(inner) + "]";
    return parse_unsigned(inner.text) || inner.text == "true" ? inner.text : yaml(inner.text);
  };
  std::vector<std::string> parts;
  for (const YamlNode* item : node.items) parts.push_back(flow(*item));
  for (const auto [key, value] : node.members) parts.push_back(flow(*key) + ": " + flow(*value));
  return join(parts, ", ");
}

std::string indented(std::string_view lines, int column) {
  std::string text;
  for (const auto line : split(lines.substr(0, lines.size() - 1), '\n'))
    text.append(column - 1, ' ').append(line).append("\n");
  return text;
}

class Editor {
 public:
  explicit Editor(const std::string& text)
      : text_(text.ends_with('\n') ? text : text + "\n"), document_(tree_of(text_)) {
    for (std::size_t start = 0; start < text_.size(); start = text_.find('\n', start) + 1)
      line_starts_.push_back(start);
    line_starts_.push_back(text_.size());
  }

  void add_entries(const std::string& entries);
  void add_rules(const NewRules& addition);
  std::string result() &&;

 private:
  struct Edit {
    std::size_t removed;
    std::string added;
  };

  std::size_t offset_of(const YamlNode& node) const {
    return line_starts_.at(node.line - 1) + node.column - 1;
  }
  bool is_flow(const YamlNode& node) const {
    return contains("{[", text_.substr(offset_of(node), 1));
  }
  std::size_t end_of_block(const YamlNode* key) const;
  void insert(std::size_t offset, std::string added, std::size_t removed = 0) {
    edits_.emplace(offset, Edit{removed, std::move(added)});
  }

  std::string text_;
  std::unique_ptr<YamlDocument> document_;
  std::vector<std::size_t> line_starts_;
  std::multimap<std::size_t, Edit, std::greater<>> edits_;
};

// After the last line that belongs to this top-level key, or with none to the document.
std::size_t Editor::end_of_block(const YamlNode* key) const {
  int last = static_cast<int>(line_starts_.size()) - 1;
  for (const auto& other : document_->root->members) {
    if (key != nullptr && other.key->line > key->line) last = std::min(last, other.key->line - 1);
  }
  const auto is_between_blocks = [&](int line) {
    const auto text = std::string_view(text_).substr(line_starts_[line - 1]);
    return contains("#\r\n", text.substr(0, 1)) || text.starts_with("...");
  };
  while (last > 1 && is_between_blocks(last)) --last;
  return line_starts_[last];
}

void Editor::add_entries(const std::string& entries) {
  const YamlNode& root = *document_->root;
  const auto* policies = member_of(root, "network_policies");
  const YamlNode& parent = policies == nullptr ? root : *policies->value;
  const int column = root.members.empty() ? 1 : root.members.front().key->column;
  const auto block = policies == nullptr ? "network_policies:\n" + indented(entries, 3) : entries;
  if (parent.kind == YamlNode::Kind::map && is_flow(parent) &&
      (is_flow(root) || !parent.members.empty())) {
    insert(offset_of(parent) + 1,
           flow_inside(*tree_of(block)->root) + (parent.members.empty() ? "" : ", "));
    // Flow style has no place for the comments.
    for (const auto line : split(entries, '\n')) {
      if (contains(line, "  # ")) insert(0, fmt::format("# {}\n", trim(line)));
    }
  } else if (!parent.members.empty()) {
    insert(end_of_block(policies == nullptr ? nullptr : policies->key),
           indented(block, parent.members.front().key->column));
  } else if (policies != nullptr) {
    // It is null or empty, in one of several spellings.
    const std::size_t start = text_.find(':', offset_of(*policies->key)) + 1;
    const auto value =
        std::string_view(text_).substr(start, text_.find_first_of("#\r\n", start) - start);
    insert(start, "", value.find_last_not_of(' ') + 1);
    insert(end_of_block(policies->key), indented(block, column + 2));
  }
}

void Editor::add_rules(const NewRules& addition) {
  const Source& source = addition.endpoint->source;
  const auto endpoint =
      std::find_if(document_->nodes.begin(), document_->nodes.end(), [&](const YamlNode& node) {
        return node.kind == YamlNode::Kind::map && node.line == source.line &&
               node.column == source.column;
      });
  if (endpoint == document_->nodes.end()) return;
  std::vector<std::string> items;
  for (const auto& rule : addition.rules) items.push_back("{allow: " + rule + "}");

  const auto* rules = member_of(*endpoint, "rules");
  if (rules != nullptr && is_flow(*rules->value))
    return insert(offset_of(*rules->value) + 1, join(items, ", ") + ", ");
  if (rules != nullptr) {
    for (const auto& rule : addition.rules)
      insert(line_starts_[rules->value->line - 1],
             indented("- allow: " + rule + "\n", rules->value->column));
    return;
  }
  // A preset cannot stand beside rules, so it is spelled out.
  for (const Rule& rule : addition.endpoint->allow) {
    if (rule.graphql)
      items.insert(items.begin(), rule.graphql->type == OperationType::query
                                      ? "{allow: {operation_type: query}}"
                                      : "{allow: {operation_type: mutation}}");
  }
  const auto key = "rules: [" + join(items, ", ") + "]";
  if (const auto* access = member_of(*endpoint, "access")) {
    const std::size_t start = offset_of(*access->key);
    insert(start, key, text_.find_first_of(" ,}\r\n", offset_of(*access->value)) - start);
  } else {
    const YamlNode& first = *endpoint->members.front().key;
    insert(offset_of(first),
           key + (is_flow(*endpoint) ? ", " : "\n" + std::string(first.column - 1, ' ')));
  }
}

std::string Editor::result() && {
  const std::string_view line_end = contains(text_, "\r\n") ? "\r\n" : "\n";
  for (const auto& [offset, edit] : edits_) {
    const auto lines = split(edit.added, '\n');
    text_.replace(offset, edit.removed, join({lines.begin(), lines.end()}, line_end));
  }
  return std::move(text_);
}

}  // namespace

std::string splice(const std::string& text, const Draft& draft) {
  Editor editor(text);
  std::string entries;
  for (const auto& entry : draft.entries) entries += entry.text;
  if (!entries.empty()) editor.add_entries(entries);
  std::map<const Endpoint*, std::set<std::string>> rules;
  for (const auto& addition : draft.rules)
    rules[addition.endpoint].insert(addition.rules.begin(), addition.rules.end());
  for (const auto& [endpoint, all] : rules) editor.add_rules({endpoint, {all.begin(), all.end()}});
  return std::move(editor).result();
}

}  // namespace postern::suggest
