#include "policy/json_arguments.hpp"

#include <string>

#include "base/text.hpp"

namespace postern::json {
namespace {

Result<bool> fits_scalar(const Matcher& matcher, Value value, Side side) {
  if (!value.is_exact()) {
    return malformed(value.is_number() ? "a rule reads a number that does not fit 64 bits"
                                       : "a rule reads a string that has half a surrogate pair");
  }
  if (value.is_string()) return matcher.matches(value.text());
  if (!value.is_number() && value.kind() != Kind::boolean) return false;
  const std::string text = value.json();
  if (matcher.matches(text)) return true;
  // To most servers 1e2 and 100.0 are 100, so neither gets around a deny rule for it.
  return side == Side::deny && text.ends_with(".0") &&
         matcher.matches(std::string_view(text).substr(0, text.size() - 2));
}

Value item_at(Value array, std::uint64_t index) {
  for (const Value item : array.items()) {
    if (index-- == 0) return item;
  }
  return {};
}

// Looks at every item, so that a refusal does not depend on their order.
Result<bool> fits_items(const Matcher& matcher, std::string_view path, Value array, Side side) {
  bool one = false;
  bool all = true;
  for (const Value item : array.items()) {
    auto fits = fits_path(matcher, path, item, side);
    if (!fits) return fits;
    one |= *fits;
    all &= *fits;
  }
  return one && (all || side == Side::deny);
}

}  // namespace

Result<bool> fits_path(const Matcher& matcher, std::string_view path, Value root, Side side) {
  const auto [step, rest] = cut(path, '.');
  if (root.is_array()) {
    const auto index = parse_unsigned(step);
    return index ? fits_path(matcher, rest, item_at(root, *index), side)
                 : fits_items(matcher, path, root, side);
  }
  if (path.empty()) return fits_scalar(matcher, root, side);
  // GraphQL, section 3.11, makes a list of one out of a lone value, and so do many other servers.
  if (side == Side::deny && step == "0" && root) {
    if (auto alone = fits_path(matcher, rest, root, side); !alone || *alone) return alone;
  }
  const auto member = root.find(step);
  if (!member) return member.error();
  return *member ? fits_path(matcher, rest, *member, side) : false;
}

Result<bool> fits_arguments(std::span<const NamedMatcher> arguments, Value root, Side side) {
  bool all = true;
  for (const auto& [path, matcher] : arguments) {
    auto fits = fits_path(matcher, path, root, side);
    if (!fits) return fits;
    all &= *fits;
  }
  return all;
}

}  // namespace postern::json
