#include "config/yaml.hpp"

#include <algorithm>
#include <array>
#include <sstream>
#include <unordered_map>
#include <unordered_set>

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "base/text.hpp"
#include "config/yaml_faults.hpp"

namespace postern {
namespace {

using Kind = YamlNode::Kind;

std::string too_deep() {
  return fmt::format("nesting is over the limit of {} levels", YamlDocument::max_depth);
}

std::string too_many_values() {
  return fmt::format("with its aliases written out, the file is over the limit of {} values",
                     YamlDocument::max_values);
}

// The place of the quote that closes the one at `at`.
std::size_t closing_quote(std::string_view text, std::size_t at) {
  const char quote = text[at++];
  while (at < text.size() && text[at] != quote) at += quote == '"' && text[at] == '\\' ? 2 : 1;
  return at;
}

// What a word processor or a web page leaves around a value that has no YAML quotes. With it, a
// deny rule would load and match nothing.
std::string_view pasted_edge_of(std::string_view text) {
  if (text.empty() || (is_ascii(text.front()) && is_ascii(text.back()))) return "";
  const auto is_at_edge = [&](std::string_view mark) {
    return text.starts_with(mark) || text.ends_with(mark);
  };
  if (std::ranges::any_of(std::array{"\u201c", "\u201d", "\u2018", "\u2019"}, is_at_edge))
    return "a typographic quote";
  if (is_at_edge("\u00a0")) return "a no-break space";
  return is_at_edge("\u200b") || is_at_edge("\ufeff") ? "an invisible character" : "";
}

// Builds the tree from the parser's events. yaml-cpp's own nodes keep repeated keys, ignore `<<`
// and let aliases form cycles.
class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(YamlDocument& document, Diagnostics& diagnostics)
      : document_(document), diagnostics_(diagnostics) {}

  const YAML::Mark& last_mark() const { return last_mark_; }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    open(Kind::null, mark, anchor);
    close();
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    if (tag.starts_with('!') && tag.size() > 1) {
      throw YAML::ParserException(
          mark, fmt::format("'{}' reads as a YAML tag; put the value in quotes", tag));
    }
    YamlNode& node = open(Kind::scalar, mark, anchor);
    node.text = text;
    if (const auto cause = tag == "?" ? pasted_edge_of(text) : ""; !cause.empty()) {
      diagnostics_.warn({document_.source.file, node.line, node.column},
                        fmt::format("'{:.60}' has {}, which is read as part of it", text, cause));
    }
    count(text.size() / 32, mark);
    close();
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      throw YAML::ParserException(mark, "an alias stands inside its own anchor");
    count(found->second.values, mark);
    attach(found->second.node);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override {
    pair_up(*open_.back().node);
    close();
  }

 private:
  struct Open {
    YamlNode* node;
    YAML::anchor_t anchor;
    std::size_t values_before;
  };
  struct Anchored {
    const YamlNode* node;
    std::size_t values;
  };

  YamlNode& open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (document_.root != nullptr && kind != Kind::null) {
      throw YAML::ParserException(mark,
                                  "a second YAML document starts here; a file holds only one");
    }
    if (open_.size() == YamlDocument::max_depth) throw YAML::ParserException(mark, too_deep());
    last_mark_ = mark;
    YamlNode& node = document_.nodes.emplace_back(YamlNode{kind, mark.line + 1, mark.column + 1});
    open_.push_back({&node, anchor, values_});
    count(1, mark);
    return node;
  }

  void close() {
    const Open done = open_.back();
    open_.pop_back();
    if (done.anchor != YAML::NullAnchor)
      anchors_[done.anchor] = {done.node, values_ - done.values_before};
    attach(done.node);
  }

  void attach(const YamlNode* node) {
    if (!open_.empty()) {
      open_.back().node->items.push_back(node);
    } else if (node->kind != Kind::null) {
      document_.root = node;
    }
  }

  void count(std::size_t values, const YAML::Mark& mark) {
    values_ += values;
    if (values_ > YamlDocument::max_values) throw YAML::ParserException(mark, too_many_values());
  }

  // Turns a map's alternating items into members. Its own keys win over merged ones.
  void pair_up(YamlNode& map) {
    std::unordered_set<std::string_view> seen;
    std::vector<const YamlNode*> merged;
    for (std::size_t i = 0; i + 1 < map.items.size(); i += 2) {
      const YamlNode* key = map.items[i];
      const YamlNode* value = map.items[i + 1];
      if (key->kind != Kind::scalar) {
        error(*key, "a key must be text; put a value that starts with '{' in quotes");
      } else if (!seen.insert(key->text).second) {
        error(*key, fmt::format("{}: this key is repeated", key->text));
      } else if (key->text == "<<") {
        merged = value->kind == Kind::list ? value->items : std::vector{value};
      } else {
        map.members.push_back({key, value});
      }
    }
    map.items = {};
    for (const YamlNode* other : merged) {
      if (other->kind != Kind::map) error(map, "<<: only a mapping can be merged");
      for (const auto& member : other->members) {
        if (seen.insert(member.key->text).second) map.members.push_back(member);
      }
    }
  }

  void error(const YamlNode& node, std::string message) {
    diagnostics_.error({document_.source.file, node.line, node.column}, std::move(message));
  }

  YamlDocument& document_;
  Diagnostics& diagnostics_;
  std::vector<Open> open_;
  std::unordered_map<YAML::anchor_t, Anchored> anchors_;
  std::size_t values_ = 0;
  YAML::Mark last_mark_;
};

}  // namespace

// yaml-cpp turns all that stands in brackets into tokens, of some 100 bytes each, before it reports
// the first. This rough count spares it what is sure to be over a limit. It cannot tell a block of
// text from structure, so it allows far more depth than TreeBuilder does.
void refuse_vast_brackets(std::string_view text) {
  constexpr std::size_t vast_depth = 16 * YamlDocument::max_depth;
  std::size_t depth = 0;
  std::size_t values = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const auto follows = [&](std::string_view set) {
      return at == 0 || set.find(text[at - 1]) != std::string_view::npos;
    };
    if (c == '#' && follows(" \t\n")) {
      at = std::min(text.find('\n', at), text.size());
    } else if ((c == '"' || c == '\'') && follows(" \t\n[{,:'")) {
      at = closing_quote(text, at);
    } else if ((c == '[' || c == '{') && (depth > 0 || follows(" \t\n"))) {
      ++depth;
    } else if (depth > 0) {
      depth -= c == ']' || c == '}' ? 1 : 0;
      values += c == ',' || (c == ' ' && follows(":")) ? 1 : 0;
    }
    if (depth <= vast_depth && values <= YamlDocument::max_values) continue;
    YAML::Mark mark;
    mark.line = static_cast<int>(std::ranges::count(text.substr(0, at), '\n'));
    throw YAML::ParserException(mark, depth > vast_depth ? too_deep() : too_many_values());
  }
}

std::string explain_yaml_error(const YAML::Exception& problem, std::string_view text) {
  const auto lines = split(text, '\n');
  const auto line = lines[std::min(static_cast<std::size_t>(problem.mark.line), lines.size() - 1)];
  if (contains(line.substr(0, line.find_first_not_of(" \t-")), "\t")) {
    return "this line is indented with a tab; YAML needs spaces";
  }
  if (line.starts_with("```")) return "this line is a Markdown fence; remove it";
  if (contains(problem.msg, YAML::ErrorMsg::UNKNOWN_ANCHOR) ||
      problem.msg == YAML::ErrorMsg::ALIAS_NOT_FOUND) {
    return "this reads as an alias of no anchor; put a value that starts with '*' in quotes";
  }
  // The parser takes it for text, and may stumble only some lines later.
  const auto pasted = std::ranges::find_if(
      lines, [](std::string_view one) { return contains(cut(one, '#').first, "\u00a0"); });
  if (pasted == lines.end()) return problem.msg;
  return fmt::format("{}; line {} holds a no-break space, and YAML needs plain ones", problem.msg,
                     pasted - lines.begin() + 1);
}

std::unique_ptr<YamlDocument> parse_yaml(std::string_view text, Source source,
                                         Diagnostics& diagnostics) {
  auto document = std::make_unique<YamlDocument>();
  document->source = source;
  TreeBuilder builder(*document, diagnostics);
  // Without the end marker, yaml-cpp lets an unclosed quote swallow the rest of the file.
  std::istringstream stream(fmt::format("{}\n...\n", text));
  try {
    refuse_vast_brackets(text);
    YAML::Parser parser(stream);
    // yaml-cpp reports a stray `,` as an endless row of empty documents.
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents == 8)
        throw YAML::ParserException(builder.last_mark(), "this is not valid YAML");
    }
  } catch (const YAML::Exception& problem) {
    const bool unclosed = problem.msg == YAML::ErrorMsg::DOC_IN_SCALAR;
    const YAML::Mark& mark = unclosed ? builder.last_mark() : problem.mark;
    diagnostics.error(
        {source.file, std::max(mark.line + 1, 1), std::max(mark.column + 1, 1)},
        unclosed ? "a quote after this point is never closed" : explain_yaml_error(problem, text));
    return nullptr;
  }
  if (document->root == nullptr) {
    diagnostics.error(std::move(source), "the file holds no YAML document");
    return nullptr;
  }
  return document;
}

std::unique_ptr<YamlDocument> read_yaml_file(const std::filesystem::path& path,
                                             Diagnostics& diagnostics) {
  std::shared_ptr<const std::string> text;
  const auto& stand_ins = diagnostics.stand_ins().files;
  if (const auto known = stand_ins.find(path); known != stand_ins.end()) {
    text = known->second;
  } else if (auto read = read_text_file(path, YamlDocument::max_file_bytes, diagnostics)) {
    text = std::make_shared<const std::string>(std::move(*read));
  } else {
    return nullptr;
  }
  diagnostics.texts().files[path] = text;
  return parse_yaml(*text, source_named(path), diagnostics);
}

}  // namespace postern
