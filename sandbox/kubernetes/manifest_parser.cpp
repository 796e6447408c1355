#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "base/text.hpp"
#include "config/yaml_faults.hpp"
#include "sandbox/kubernetes/manifest_tree.hpp"

namespace postern::kubernetes {
namespace {

using Kind = Node::Kind;

constexpr std::size_t max_manifest_depth = 200;
constexpr std::size_t max_manifest_values = 2'000'000;
constexpr std::string_view yaml_blanks = " \t\r\n";
constexpr std::string_view yaml_delimiters = " \t\r\n,[]{}";

Kind kind_of_scalar(std::string_view tag, const YAML::Mark& mark) {
  const auto type = tag.starts_with("tag:yaml.org,2002:") ? tag.substr(tag.rfind(':') + 1) : tag;
  if (type == "null") return Kind::null;
  if (list_has("?,int,bool,float,merge", type)) return Kind::plain;
  if (list_has("!,str,timestamp", type)) return Kind::string;
  throw ManifestError(mark.pos, fmt::format("the tag '{:.60}' is not understood", tag));
}

// yaml-cpp tells only where a node starts. The rest of its extent is found in the text.
class Builder : public YAML::EventHandler {
 public:
  Builder(std::string_view text, ManifestTree& tree) : text_(text), tree_(tree) {}

  std::size_t cursor() const { return cursor_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // yaml-cpp reports a stray `,` as an endless row of empty documents.
    if (std::exchange(document_, mark.pos) == mark.pos)
      throw ManifestError(mark.pos, "this is not valid YAML");
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const bool is_value =
        !open_.empty() && open_.back()->kind == Kind::map && open_.back()->children.size() % 2 == 1;
    Node& node = open(Kind::null, mark, anchor, true);
    const auto word = text_.substr(node.begin, until(yaml_delimiters, node.begin) - node.begin);
    if (word == "~" || iequals(word, "null")) {
      node.end = node.begin + word.size();
    } else if (node.has_anchor) {
      node.begin = node.end = node.lead;
    } else {
      // It is empty, and has the mark of whatever follows.
      const std::size_t next = skip_blanks(cursor_);
      node.start = node.begin = node.end =
          peek(next) == (is_value ? ':' : '-') ? next + 1 : cursor_;
    }
    close();
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    Node& node = open(kind_of_scalar(tag, mark), mark, anchor);
    node.text = text;
    node.weight += text.size() / 32;
    const bool is_quoted = peek(node.begin) == '"' || peek(node.begin) == '\'';
    node.end = is_quoted ? end_of_quoted(node.begin) : end_of_unquoted(node);
    close();
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const Node* target = anchors_[anchor];
    if (target == nullptr || std::ranges::count(open_, target) > 0)
      throw ManifestError(mark.pos, "an alias stands inside its own anchor");
    Node& node = open(Kind::alias, mark, YAML::NullAnchor);
    node.target = target;
    node.weight = target->weight;
    node.height = target->height;
    node.end = until(yaml_delimiters, node.begin);
    close();
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    open_collection(Kind::list, mark, anchor, style);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open_collection(Kind::map, mark, anchor, style);
  }
  void OnSequenceEnd() override { close_collection(); }
  void OnMapEnd() override {
    check_keys(*open_.back());
    close_collection();
  }

 private:
  char peek(std::size_t at) const { return at < text_.size() ? text_[at] : '\0'; }
  std::size_t until(std::string_view set, std::size_t at) const {
    return std::min(text_.find_first_of(set, at), text_.size());
  }
  std::size_t past(std::string_view set, std::size_t at) const {
    return std::min(text_.find_first_not_of(set, at), text_.size());
  }
  // And comments.
  std::size_t skip_blanks(std::size_t at, std::string_view set = yaml_blanks) const {
    while (peek(at = past(set, at)) == '#') at = until("\n", at);
    return at;
  }

  std::size_t end_of_quoted(std::size_t at) const {
    const char quote = text_[at++];
    while (at < text_.size()) {
      const bool is_escape = quote == '"' ? text_[at] == '\\' : text_.substr(at, 2) == "''";
      if (!is_escape && text_[at] == quote) return at + 1;
      at += is_escape ? 2 : 1;
    }
    return text_.size();
  }

  // Folding and indentation change only blanks, so all else is in the text as it is in the value.
  std::size_t end_of_unquoted(const Node& node) const {
    const bool is_block = peek(node.begin) == '|' || peek(node.begin) == '>';
    std::size_t at = is_block ? until("\r\n", node.begin) : node.begin;
    std::size_t last_breaks = 0;
    for (const char c : node.text) {
      if (c == '\n') ++last_breaks;
      if (yaml_blanks.find(c) != std::string_view::npos) continue;
      at = std::min(past(yaml_blanks, at) + 1, text_.size());
      last_breaks = 0;
    }
    for (; last_breaks > 1 && at < text_.size(); --last_breaks)
      at = std::min(until("\n", at) + 1, text_.size());
    return at;
  }

  Node& open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor, bool may_be_empty = false) {
    Node& node = tree_.nodes.emplace_back(Node{.kind = kind, .lead = cursor_});
    node.start = node.begin = std::min<std::size_t>(mark.pos, text_.size());
    node.has_anchor = anchor != YAML::NullAnchor;
    if (node.has_anchor) anchors_[anchor] = &node;
    if (!may_be_empty || node.has_anchor) {
      while (peek(node.begin) == '&' || peek(node.begin) == '!') {
        node.lead = until(yaml_blanks, node.begin);
        node.begin = skip_blanks(node.lead);
      }
    }
    open_.push_back(&node);
    if (open_.size() > max_manifest_depth) throw ManifestError(node.start, too_deep());
    return node;
  }

  void open_collection(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) {
    Node& node = open(kind, mark, anchor);
    node.is_flow = style == YAML::EmitterStyle::Flow;
    cursor_ = node.begin + (has_brackets(node) ? 1 : 0);
  }

  bool has_brackets(const Node& node) const {
    return node.is_flow && peek(node.begin) == (node.kind == Kind::map ? '{' : '[');
  }

  void close_collection() {
    Node& node = *open_.back();
    node.end =
        has_brackets(node) ? std::min(skip_blanks(cursor_, " \t\r\n,") + 1, text_.size()) : cursor_;
    close();
  }

  void close() {
    const Node& node = *open_.back();
    open_.pop_back();
    cursor_ = node.end;
    if (node.height > max_manifest_depth) throw ManifestError(node.start, too_deep());
    if (node.children.empty() && (values_ += node.weight) > max_manifest_values) {
      throw ManifestError(
          node.start,
          fmt::format("with its aliases written out, the input is over the limit of {} values",
                      max_manifest_values));
    }
    if (open_.empty()) {
      if (node.kind != Kind::null) tree_.documents.push_back(&node);
      return;
    }
    Node& parent = *open_.back();
    parent.children.push_back(&node);
    parent.weight += node.weight;
    parent.height = std::max(parent.height, node.height + 1);
  }

  static std::string too_deep() {
    return fmt::format("nesting is over the limit of {} levels", max_manifest_depth);
  }

  // Readers differ on which of two equal keys counts.
  static void check_keys(const Node& map) {
    std::set<std::string_view> seen;
    for (std::size_t index = 0; index + 1 < map.children.size(); index += 2) {
      const Node& key = map.children[index]->resolved();
      const std::size_t place = map.children[index]->start;
      if (key.kind == Kind::map || key.kind == Kind::list)
        throw ManifestError(place, "a key must be text; is this a template that is not rendered?");
      if (!seen.insert(key.text).second)
        throw ManifestError(place, fmt::format("{:.60}: this key is repeated", key.text));
      if (!key.is_merge_key()) continue;
      for (const Node* source : merge_sources(*map.children[index + 1])) {
        if (source->resolved().kind != Kind::map)
          throw ManifestError(place, "<<: only a mapping can be merged");
      }
    }
  }

  std::string_view text_;
  ManifestTree& tree_;
  std::vector<Node*> open_;
  std::map<YAML::anchor_t, const Node*> anchors_;
  std::size_t cursor_ = 0;  // The end of the last token.
  std::size_t values_ = 0;
  int document_ = -1;
};

unsigned escaped_unit(std::string_view text) {
  unsigned unit = 0;
  if (text.size() >= 6 && text.starts_with("\\u"))
    std::from_chars(&text[2], &text[5] + 1, unit, 16);
  return unit;
}

// JSON writes a character beyond 16 bits as two escapes, which yaml-cpp refuses. YAML's own escape,
// after an escaped line break, takes as many bytes, so offsets stay as they are.
std::string without_surrogates(std::string text) {
  for (std::size_t at = 0; (at = text.find('\\', at)) != std::string::npos; at += 2) {
    const auto rest = std::string_view(text).substr(at);
    const unsigned high = escaped_unit(rest);
    const unsigned low = high >> 10 == 0x36 ? escaped_unit(rest.substr(6)) : 0;
    if (low >> 10 != 0x37) continue;
    text.replace(at, 12,
                 fmt::format("\\\n\\U{:08x}", 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff)));
  }
  return text;
}

std::size_t start_of_line(std::string_view text, int line) {
  std::size_t at = 0;
  for (; line > 0 && contains(text.substr(at), "\n"); --line) at = text.find('\n', at) + 1;
  return at;
}

}  // namespace

ManifestTree parse_manifests(std::string_view text) {
  ManifestTree tree;
  Builder builder(text, tree);
  const std::size_t first = text.find_first_not_of(yaml_blanks);
  const bool is_json = first != std::string_view::npos && contains("{[", text.substr(first, 1));
  // Without the end marker, yaml-cpp lets an unclosed quote swallow the rest of the file.
  const std::string whole = fmt::format("{}{}...\n", text, text.ends_with('\n') ? "" : "\n");
  std::istringstream stream(is_json ? without_surrogates(whole) : whole);
  try {
    refuse_vast_brackets(text);
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& problem) {
    if (problem.msg == YAML::ErrorMsg::DOC_IN_SCALAR)
      throw ManifestError(builder.cursor(), "a quote after this point is never closed");
    throw ManifestError(
        problem.mark.pos > 0 ? problem.mark.pos : start_of_line(text, problem.mark.line),
        explain_yaml_error(problem, text));
  }
  return tree;
}

}  // namespace postern::kubernetes
