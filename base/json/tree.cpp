#include "base/json/tree.hpp"

#include <algorithm>
#include <cstring>
#include <new>

#include <simdjson.h>

#include "base/text.hpp"

namespace postern::json {
namespace {

namespace ondemand = simdjson::ondemand;
using simdjson::error_code;

constexpr std::size_t padding = simdjson::SIMDJSON_PADDING;

std::string_view without_final_space(std::string_view text) {
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

// Every key and value but the root follows one of these bytes. Only a long text is worth the count.
std::size_t most_nodes_in(std::string_view text) {
  const std::size_t by_size = text.size() / 2 + 1;
  if (text.size() <= reused_bytes) return by_size;
  std::size_t count = 1;
  for (const char c : text) count += c == ',' || c == ':' || c == '[' || c == '{' ? 1 : 0;
  return std::min(count, by_size);
}

std::string_view fault_of(error_code error) {
  switch (error) {
    case simdjson::MEMALLOC: throw std::bad_alloc();
    case simdjson::UTF8_ERROR: return fault::encoding;
    case simdjson::DEPTH_ERROR: return fault::depth;
    case simdjson::NUMBER_ERROR: return fault::number;
    case simdjson::STRING_ERROR: return fault::escape;
    case simdjson::UNESCAPED_CHARS: return fault::control;
    case simdjson::UNCLOSED_STRING: return fault::unclosed;
    case simdjson::N_ATOM_ERROR: return fault::word;
    case simdjson::CAPACITY: return fault::length;
    default: return fault::structure;
  }
}

}  // namespace

// On-Demand checks only what it is asked for, so this visits every key and value.
class Tree::Builder {
 public:
  Builder(Tree& tree, ondemand::parser& parser) : tree_(tree), parser_(parser) {}

  error_code build(std::size_t size) {
    // The brackets are a level, and On-Demand counts one more inside the deepest value.
    constexpr std::size_t parser_depth = max_nesting + 4;
    if (parser_.capacity() < size + 2) {
      if (const auto error = parser_.allocate(size + 2, parser_depth)) return error;
    }
    ondemand::document document;
    ondemand::array brackets;
    ondemand::value root;
    const char* text = tree_.text_.get();
    if (const auto error = parser_.iterate(text, size + 2, size + 2 + padding).get(document))
      return error;
    if (const auto error = document.get_array().get(brackets)) return error;
    if (const auto error = brackets.at(0).get(root)) return error;
    if (const auto error = add(root, 1)) return error;
    const bool is_all = end_ == text + 1 + without_final_space({text + 1, size}).size();
    return is_all ? simdjson::SUCCESS : simdjson::TAPE_ERROR;
  }

 private:
  error_code add(ondemand::value& value, std::size_t depth) {
    if (depth > max_nesting) return simdjson::DEPTH_ERROR;
    const std::string_view token = without_final_space(value.raw_json_token());
    if (token.empty()) return simdjson::TAPE_ERROR;
    switch (token.front()) {
      case '{': return add_object(value, token, depth);
      case '[': return add_array(value, token, depth);
      case '"': {
        // Left unconsumed, a string before a colon would be skipped as if it were a key.
        const auto error = value.get_raw_json_string().error();
        return error != simdjson::SUCCESS ? error : add_string(token);
      }
      case '}':
      case ']':
      case ',':
      case ':': return simdjson::TAPE_ERROR;
      default: return add_word(token);
    }
  }

  error_code add_array(ondemand::value& value, std::string_view bracket, std::size_t depth) {
    const std::size_t index = push(Kind::array, bracket);
    ondemand::array array;
    if (const auto error = value.get_array().get(array)) return error;
    for (auto next : array) {
      ondemand::value item;
      if (const auto error = next.get(item)) return error;
      if (const auto error = add(item, depth + 1)) return error;
    }
    return close(index, ']');
  }

  error_code add_object(ondemand::value& value, std::string_view brace, std::size_t depth) {
    const std::size_t index = push(Kind::object, brace);
    ondemand::object object;
    if (const auto error = value.get_object().get(object)) return error;
    for (auto next : object) {
      ondemand::field field;
      if (const auto error = std::move(next).get(field)) return error;
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a position
      const std::string_view to_value(field.key().raw() - 1, field.value().raw_json_token().data());
      if (const auto error = add_string(to_value.substr(0, to_value.rfind('"') + 1))) return error;
      if (const auto error = add(field.value(), depth + 1)) return error;
    }
    return close(index, '}');
  }

  error_code add_word(std::string_view word) {
    if (word.front() == '-' || is_digit(word.front())) {
      push(Kind::number, word);
      return is_number(word) ? simdjson::SUCCESS : simdjson::NUMBER_ERROR;
    }
    if (word != "null" && word != "true" && word != "false") return simdjson::N_ATOM_ERROR;
    push(word == "null" ? Kind::null : Kind::boolean, word);
    return simdjson::SUCCESS;
  }

  error_code add_string(std::string_view quoted) {
    Node& node = tree_.nodes_[push(Kind::string, quoted)];
    node.count = node.size - 2;
    node.has_escapes = quoted.find('\\') != std::string_view::npos;
    const bool is_valid =
        !node.has_escapes || unescape(quoted, &tree_.unescaped_[node.start + 2], node);
    return is_valid ? simdjson::SUCCESS : simdjson::STRING_ERROR;
  }

  std::size_t push(Kind kind, std::string_view source) {
    end_ = source.data() + source.size();
    tree_.nodes_.push_back({.start = static_cast<std::uint32_t>(source.data() - &tree_.text_[1]),
                            .size = static_cast<std::uint32_t>(source.size()),
                            .kind = kind});
    return tree_.nodes_.size() - 1;
  }

  error_code close(std::size_t index, char bracket) {
    while (is_space(*end_)) ++end_;
    if (*end_++ != bracket) return simdjson::TAPE_ERROR;
    Node& node = tree_.nodes_[index];
    node.size = static_cast<std::uint32_t>(end_ - &tree_.text_[node.start + 1]);
    node.count = static_cast<std::uint32_t>(tree_.nodes_.size() - index - 1);
    return simdjson::SUCCESS;
  }

  Tree& tree_;
  ondemand::parser& parser_;
  const char* end_ = nullptr;  // Of the last token that was read.
};

std::optional<std::string_view> Tree::parse(std::string_view text, std::size_t sparse_above) {
  if (text.starts_with(byte_order_mark)) return "it starts with a byte order mark";
  if (without_final_space(text).empty()) return "it is empty";
  nodes_.clear();
  if (text.size() > capacity_) {
    capacity_ = 0;
    text_ = std::make_unique_for_overwrite<char[]>(text.size() + 2 + padding);
    unescaped_ = std::make_unique_for_overwrite<char[]>(text.size() + 2 + padding);
    capacity_ = text.size();
  }
  text_[0] = '[';
  text.copy(&text_[1], text.size());
  text_[text.size() + 1] = ']';
  std::memset(&text_[text.size() + 2], 0, padding);

  sparse_.reset();
  if (text.size() > sparse_above)
    return sparse_.emplace().build({&text_[1], text.size()}, &unescaped_[1]);

  nodes_.reserve(most_nodes_in(text));
  thread_local ondemand::parser reused;
  ondemand::parser for_once;
  const auto error =
      Builder(*this, text.size() <= reused_bytes ? reused : for_once).build(text.size());
  if (error != simdjson::SUCCESS) return fault_of(error);
  return std::nullopt;
}

std::optional<std::string> canonical(std::string_view source) {
  thread_local simdjson::dom::parser reused;
  simdjson::dom::parser for_once;
  simdjson::dom::element root;
  auto& parser = source.size() <= reused_bytes ? reused : for_once;
  if (parser.parse(source.data(), source.size()).get(root) != simdjson::SUCCESS)
    return std::nullopt;
  return simdjson::minify(root);
}

std::string minified(std::string_view source) {
  std::string text(source.size() + padding, '\0');
  std::size_t size = 0;
  if (simdjson::minify(source.data(), source.size(), text.data(), size) != simdjson::SUCCESS)
    return std::string(source);
  text.resize(size);
  return text;
}

}  // namespace postern::json
