#include <charconv>
#include <cmath>
#include <cstdlib>
#include <optional>

#include <boost/json/value.hpp>

#include "base/text.hpp"
#include "sandbox/kubernetes/manifest_tree.hpp"

namespace postern::kubernetes {
namespace {

using Kind = Node::Kind;

std::optional<std::int64_t> integer_in(std::string_view digits) {
  const bool is_negative = digits.starts_with('-');
  if (is_negative || digits.starts_with('+')) digits.remove_prefix(1);
  int base = digits.starts_with('0') ? 8 : 10;
  if (base == 8 && digits.size() > 2 && !is_digit(digits[1])) {
    const char letter = to_lower(digits[1]);
    if (!contains("xob", {&letter, 1})) return std::nullopt;
    base = letter == 'x' ? 16 : letter == 'b' ? 2 : 8;
    digits.remove_prefix(2);
  }
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base);
  if (error != std::errc() || end != digits.end() || number < 0) return std::nullopt;
  return is_negative ? -number : number;
}

// As YAML 1.1 has it.
Json typed(const std::string& text) {
  const auto is_among = [&](std::string_view words) {
    return !contains(text, " ") && contains(words, " " + text + " ");
  };
  if (text.size() <= 5 && is_among(" y Y yes Yes YES true True TRUE on On ON ")) return true;
  if (text.size() <= 5 && is_among(" n N no No NO false False FALSE off Off OFF ")) return false;
  if (text.empty() || !(is_digit(text[0]) || contains("+-.", text.substr(0, 1)))) return Json(text);
  std::string digits = text;
  std::erase(digits, '_');
  if (const auto integer = integer_in(digits)) return *integer;
  if (digits.find_first_not_of("0123456789+-.eE") != std::string::npos) return Json(text);
  char* end = nullptr;
  const double number = std::strtod(digits.c_str(), &end);
  if (*end != '\0' || !std::isfinite(number)) return Json(text);
  const bool is_whole = std::abs(number) < 1e15 && number == std::floor(number);
  return is_whole ? Json(static_cast<std::int64_t>(number)) : Json(number);
}

Json members_of(const Node& map, Merging merging) {
  boost::json::object members;
  for (std::size_t index = 0; index + 1 < map.children.size(); index += 2) {
    const Node& key = map.children[index]->resolved();
    const Node& value = *map.children[index + 1];
    if (!key.is_merge_key()) {
      members[key.text] = value_of(value, merging);
      continue;
    }
    boost::json::object merged;
    for (const Node* source : merge_sources(value)) {
      const Json one = value_of(*source, merging);
      for (const auto& member : one.get_object()) merged.emplace(member.key(), member.value());
    }
    for (const auto& member : merged) {
      if (merging == Merging::later_wins || !members.contains(member.key()))
        members[member.key()] = member.value();
    }
  }
  return members;
}

}  // namespace

std::vector<const Node*> merge_sources(const Node& value) {
  return value.kind == Kind::list ? value.children : std::vector{&value};
}

Json value_of(const Node& node, Merging merging) {
  switch (node.kind) {
    case Kind::null: return nullptr;
    case Kind::string: return Json(node.text);
    case Kind::plain: return typed(node.text);
    case Kind::alias: return value_of(*node.target, merging);
    case Kind::map: return members_of(node, merging);
    case Kind::list: break;
  }
  boost::json::array items;
  for (const Node* item : node.children) items.push_back(value_of(*item, merging));
  return items;
}

std::size_t offset_of(const Node& root, std::string_view pointer) {
  const Node* node = &root;
  std::size_t offset = root.begin;
  for (const auto step : split(pointer, '/')) {
    if (step.empty()) continue;
    const auto& children = node->children;
    const bool is_map = node->kind == Kind::map;
    std::size_t index = is_map ? 0 : parse_unsigned(step).value_or(children.size());
    while (is_map && index < children.size() && children[index]->text != step) index += 2;
    if (index >= children.size()) break;
    offset = children[index]->begin;
    node = &children[is_map ? index + 1 : index]->resolved();
  }
  return offset;
}

}  // namespace postern::kubernetes
