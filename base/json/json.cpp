#include "base/json/json.hpp"

#include <charconv>
#include <new>
#include <type_traits>
#include <utility>

#include <fmt/core.h>

#include "base/json/tree.hpp"
#include "base/text.hpp"

namespace postern::json {
namespace {

constexpr std::string_view replacement_character = "\uFFFD";

Node node_at(Position position) { return (*position.tree)[position.index]; }

std::unique_ptr<Tree>& spare_tree() {
  thread_local std::unique_ptr<Tree> tree;
  return tree;
}

// Takes one letter off `text`, in lower case. Go, Java and .NET fold these four to ASCII.
char take_folded(std::string_view& text) {
  static constexpr std::pair<std::string_view, char> folds[] = {
      {"\u017F", 's'}, {"\u212A", 'k'}, {"\u0130", 'i'}, {"\u0131", 'i'}};
  const char first = text.front();
  if (!is_ascii(first)) {
    for (const auto& [letter, folded] : folds) {
      if (!text.starts_with(letter)) continue;
      text.remove_prefix(letter.size());
      return folded;
    }
  }
  text.remove_prefix(1);
  return to_lower(first);
}

}  // namespace

bool could_mean(std::string_view written, std::string_view key) {
  while (!written.empty() && !key.empty()) {
    // Some parsers drop a lone surrogate.
    if (!is_ascii(written.front()) && written.starts_with(replacement_character) &&
        !key.starts_with(replacement_character)) {
      written.remove_prefix(replacement_character.size());
    } else if (take_folded(written) != take_folded(key)) {
      return false;
    }
  }
  // Others end a key there, and those written in C at its first NUL.
  return key.empty() &&
         (written.empty() || written.front() == '\0' || written.starts_with(replacement_character));
}

Value::Value(Position position)
    : position_(position), kind_(position.tree->kind_at(position.index)) {}

bool Value::is_integer() const {
  return is_number() && source().find_first_of(".eE") == std::string_view::npos;
}

bool Value::is_true() const { return kind_ == Kind::boolean && source().front() == 't'; }

bool Value::is_exact() const {
  if (is_number()) return integer() || canonical(source());
  return !is_string() || !node_at(position_).has_lone_surrogate;
}

std::string_view Value::text() const {
  return is_string() ? position_.tree->text(node_at(position_)) : std::string_view{};
}

std::optional<std::int64_t> Value::integer() const {
  if (!is_number()) return std::nullopt;
  const std::string_view digits = source();
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  return number;
}

std::string Value::json() const {
  if (!*this) return {};
  if (const auto number = integer()) return std::to_string(*number);
  auto text = canonical(source());
  return text ? std::move(*text) : minified(source());
}

std::string_view Value::source() const {
  return *this ? position_.tree->source(node_at(position_)) : std::string_view{};
}

Range<Value> Value::items() const {
  if (!is_array()) return {};
  const auto [tree, index] = position_;
  return {{tree, tree->first_in(index)}, {tree, tree->end_of(index)}};
}

Range<Member> Value::members() const {
  if (!is_object()) return {};
  const auto [tree, index] = position_;
  return {{tree, tree->first_in(index)}, {tree, tree->end_of(index)}};
}

std::optional<ParseError> Value::find_into(std::span<const std::string_view> keys,
                                           std::span<Value> values) const {
  for (const auto [written, value] : members()) {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (written == keys[i]) {
        if (values[i]) return ParseError{fmt::format("the JSON key '{}' is repeated", keys[i])};
        values[i] = value;
      } else if (could_mean(written, keys[i])) {
        return ParseError{fmt::format("the JSON key '{:.100}' is a case variant of '{}'",
                                      printable(cut(written, '\0').first), keys[i])};
      }
    }
  }
  return std::nullopt;
}

Parsed<Value> Value::find(std::string_view key) const {
  Value value;
  if (auto refusal = find_into({&key, 1}, {&value, 1})) return std::move(*refusal);
  return value;
}

Value Value::operator[](std::string_view key) const {
  for (const Member member : members()) {
    if (member.key == key) return member.value;
  }
  return {};
}

template <class Item>
Item Range<Item>::item_at(Position position) {
  if constexpr (std::is_same_v<Item, Member>) {
    return {position.tree->text(node_at(position)),
            Value(Position{position.tree, position.tree->after(position.index)})};
  } else {
    return Value(position);
  }
}

template <class Item>
Position Range<Item>::after(Position position) {
  const auto [tree, index] = position;
  return {tree, tree->after(std::is_same_v<Item, Member> ? tree->after(index) : index)};
}

template class Range<Value>;
template class Range<Member>;

void Document::Recycle::operator()(Tree* tree) const {
  std::unique_ptr<Tree> owned(tree);
  if (owned->capacity() <= reused_bytes) spare_tree() = std::move(owned);
}

Parsed<Document> Document::parse(std::string_view text, std::string_view what) {
  Document parsed;
  parsed.tree_.reset((spare_tree() ? std::move(spare_tree()) : std::make_unique<Tree>()).release());
  try {
    if (const auto fault = parsed.tree_->parse(text))
      return ParseError{fmt::format("{} is not valid JSON: {}", what, *fault)};
  } catch (const std::bad_alloc&) {
    return ParseError{fmt::format("there is no memory to read {}", what), true};
  }
  parsed.root_ = Value(Position{parsed.tree_.get(), parsed.tree_->root()});
  return parsed;
}

}  // namespace postern::json
