#include "sandbox/project/yaml_text.hpp"

#include <algorithm>
#include <stdexcept>

#include "base/text.hpp"

namespace postern {
namespace {

using Kind = YamlNode::Kind;
constexpr auto nowhere = std::string::npos;

std::string flow_child(const YamlText::Child& child) {
  return (child.key != nullptr ? flow_text(*child.key) + ": " : "") + flow_text(*child.value);
}

bool is_comment(std::string_view line) { return trim(line).starts_with('#'); }

}  // namespace

std::string flow_text(const YamlNode& node) {
  if (node.kind == Kind::null) return "null";
  if (node.kind == Kind::scalar) {
    const bool is_plain = !node.text.empty() && node.text.front() != '-' &&
                          !iequals(node.text, "null") && is_alnum_or(node.text, "-_./");
    return is_plain ? node.text : json_string(node.text);
  }
  std::vector<std::string> parts;
  for (const auto& member : node.members) parts.push_back(flow_child(member));
  std::ranges::sort(parts);
  for (const YamlNode* item : node.items) parts.push_back(flow_text(*item));
  return node.kind == Kind::map ? "{" + join(parts, ", ") + "}" : "[" + join(parts, ", ") + "]";
}

YamlText::YamlText(std::string text, const std::string& name) : text_(std::move(text)) {
  if (!text_.empty() && !text_.ends_with('\n')) text_ += '\n';
  Diagnostics diagnostics;
  document_ = parse_yaml(text_, source_named(name), diagnostics);
  if (diagnostics.errors() > 0) throw std::runtime_error(diagnostics.sorted().front().text());
}

const YamlNode& YamlText::root() const {
  static const YamlNode empty;
  return document_ && document_->root != nullptr ? *document_->root : empty;
}

std::size_t YamlText::line_start(std::size_t at) const {
  return at == 0 ? 0 : text_.rfind('\n', at - 1) + 1;
}

std::size_t YamlText::offset_of(const YamlNode& node) const {
  std::size_t at = 0;
  for (int line = 1; line < node.line; ++line) at = text_.find('\n', at) + 1;
  return std::min(at + node.column - 1, text_.size());
}

// Past its anchor and its tag.
std::size_t YamlText::content_of(const YamlNode& node) const {
  std::size_t at = offset_of(node);
  while (at < text_.size() && contains("&!#", {&text_[at], 1}))
    at = text_.find_first_not_of(" \t\n", text_.find_first_of(text_[at] == '#' ? "\n" : " \n", at));
  return std::min(at, text_.size());
}

// Where its key or its dash stands. Nowhere if something else is before that on the line.
std::size_t YamlText::start_of(const Child& child) const {
  const std::size_t at = offset_of(child.key != nullptr ? *child.key : *child.value);
  const std::size_t line = line_start(at);
  if (trim(text_.substr(line, at - line)) != (child.key != nullptr ? "" : "-")) return nowhere;
  return text_.find_first_not_of(' ', line);
}

// The end of the last line that belongs to the key or dash at `start`.
std::size_t YamlText::end_of_block(std::size_t start) const {
  const std::size_t indent = start - line_start(start);
  std::size_t end = text_.find('\n', start) + 1;
  for (std::size_t at = end; at < text_.size();) {
    const auto line = cut(std::string_view(text_).substr(at), '\n').first;
    const std::size_t depth = line.find_first_not_of(" \t");
    at += line.size() + 1;
    if (depth == nowhere || (depth <= indent && is_comment(line))) continue;
    const bool is_its_item = text_[start] != '-' && line.substr(depth).starts_with("- ");
    const bool is_its_bracket = line[depth] == ']' || line[depth] == '}';
    if (depth < indent || (depth == indent && !is_its_item && !is_its_bracket)) break;
    end = at;
  }
  return end;
}

// Just after the last thing inside the brackets that open at `start`.
std::size_t YamlText::end_of_flow(std::size_t start) const {
  std::size_t end = start + 1;
  for (std::size_t at = end, depth = 1; at < text_.size(); ++at) {
    const char c = text_[at];
    if (contains(" \t\n", {&c, 1})) continue;
    if (c == '#' && at != end) {
      at = text_.find('\n', at);
      continue;
    }
    if ((c == '"' || c == '\'') && contains("[{,:'", {&text_[end - 1], 1})) {
      for (++at; at < text_.size() && text_[at] != c; ++at) at += c == '"' && text_[at] == '\\';
    }
    if (c == '[' || c == '{') ++depth;
    if ((c == ']' || c == '}') && --depth == 0) break;
    end = std::min(at + 1, text_.size());
  }
  return end;
}

// With the comments above it.
std::string YamlText::lines_of(const Child& child, std::size_t indent) const {
  const std::string margin(indent, ' ');
  const std::size_t start = start_of(child);
  if (start == nowhere)
    return margin + (child.key != nullptr ? "" : "- ") + flow_child(child) + "\n";
  std::size_t first = line_start(start);
  const std::size_t own_indent = start - first;
  while (first > 0 &&
         text_.find_first_not_of(' ', line_start(first - 1)) ==
             line_start(first - 1) + own_indent &&
         text_[line_start(first - 1) + own_indent] == '#')
    first = line_start(first - 1);
  std::string lines = indent == 0 && child.key != nullptr ? "\n" : "";
  const auto block = std::string_view(text_).substr(first, end_of_block(start) - first - 1);
  for (const auto line : split(block, '\n')) {
    if (!trim(line).empty())
      lines.append(margin).append(line.substr(std::min(own_indent, line.find_first_not_of(' '))));
    lines += '\n';
  }
  return lines;
}

std::string YamlText::with_child(const Child& parent, const YamlText& other,
                                 const Child& child) const {
  std::string text = text_;
  const YamlNode& node = *parent.value;
  if (node.kind == Kind::null && parent.key == nullptr) return text + other.lines_of(child, 0);
  if (node.kind == Kind::null || node.kind == Kind::scalar) {
    // Whatever stands after the key on its line makes way for a block.
    const std::size_t key = offset_of(*parent.key);
    const std::size_t value = text.find(':', key) + 1;
    const std::size_t end = std::min(text.find(" #", value), text.find('\n', value));
    const std::size_t indent = key - line_start(key) + 2;
    const std::string before =
        node.kind == Kind::null ? "" : std::string(indent, ' ') + "- " + flow_text(node) + "\n";
    text.insert(text.find('\n', value) + 1, before + other.lines_of(child, indent));
    return text.erase(value, end - value);
  }
  const std::size_t start = content_of(node);
  if (text[start] == '[' || text[start] == '{') {
    const std::size_t end = end_of_flow(start);
    const std::string separator = end == start + 1 ? "" : text[end - 1] == ',' ? " " : ", ";
    return text.insert(end, separator + flow_child(child));
  }
  const std::size_t indent = start - line_start(start);
  std::size_t end = end_of_block(start);
  // On to each later child, which starts in the same column.
  for (std::size_t at = end; (at = text.find_first_not_of(" \t\n", at)) != nowhere;) {
    if (text[at] == '#') {
      at = text.find('\n', at);
    } else if (at - line_start(at) == indent && (text[at] == '-') == (node.kind == Kind::list) &&
               text.compare(at, 3, "...") != 0) {
      at = end = end_of_block(at);
    } else {
      break;
    }
  }
  return text.insert(end, other.lines_of(child, indent));
}

}  // namespace postern
