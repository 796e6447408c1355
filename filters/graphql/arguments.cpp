#include "filters/graphql/arguments.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/graphql/lexer.hpp"
#include "policy/json_arguments.hpp"

namespace postern::graphql {
namespace {

Refusal ambiguous(std::string_view what, std::string_view name) {
  return malformed(
      fmt::format("the {} '{:.100}' is repeated, or written in another case", what, name));
}

}  // namespace

bool Arguments::fit(std::span<const NamedMatcher> wanted, const RootField& field, Side side) {
  bool all = true;
  for (const auto& [path, matcher] : wanted) all &= fits({matcher, side}, path, field.arguments);
  return all;
}

bool Arguments::fits(Question question, std::string_view path, const Value& value) {
  using enum Value::Kind;
  if (fault_) return false;
  // Section 3.11: where a list is expected, a lone value is a list of one.
  if (const auto [step, rest] = cut(path, '.');
      step == "0" && question.side == Side::deny && value.kind != list && value.kind != variable) {
    return fits(question, rest, value);
  }
  switch (value.kind) {
    case null: return false;
    case word: return path.empty() && question.matcher.matches(value.text);
    case string: return path.empty() && question.matcher.matches(string_value(value.text));
    case number: {
      // The grammar is JSON's, and a literal must match as the same number in a variable would.
      const auto parsed = json::Document::parse(value.text, "an argument");
      return parsed ? fits_json(question, path, parsed->root()) : fail(parsed.error());
    }
    case variable: return fits_variable(question, path, value.text);
    case list: return fits_items(question, path, value);
    case object: {
      const auto [step, rest] = cut(path, '.');
      const Value* member = member_of(value, step);
      return member != nullptr && fits(question, rest, *member);
    }
  }
  __builtin_unreachable();
}

bool Arguments::fits_items(Question question, std::string_view path, const Value& list) {
  const auto [step, rest] = cut(path, '.');
  if (const auto index = parse_unsigned(step))
    return *index < list.items.size() && fits(question, rest, list.items[*index]);
  std::size_t fitting = 0;
  for (const Value& item : list.items) fitting += fits(question, path, item) ? 1U : 0U;
  return fitting > 0 && (fitting == list.items.size() || question.side == Side::deny);
}

bool Arguments::fits_variable(Question question, std::string_view path, std::string_view name) {
  const auto definition = operation_.variables.find(name);
  if (definition == operation_.variables.end())
    return fail(malformed(fmt::format("the variable ${:.100} is not defined", name)));
  const auto [answer, is_new] = answers_.try_emplace({&question.matcher, path, name});
  if (is_new) {
    const json::Value given = value_given_for(name);
    answer->second =
        given ? fits_json(question, path, given) : fits(question, path, definition->second);
  }
  return answer->second;
}

bool Arguments::fits_json(Question question, std::string_view path, json::Value value) {
  const auto answer = json::fits_path(question.matcher, path, value, question.side);
  return answer ? *answer : fail(answer.error());
}

const Value* Arguments::member_of(const Value& object, std::string_view name) {
  const Value* found = nullptr;
  for (const Value& member : object.items) {
    if (!iequals(member.name, name)) continue;
    if (found != nullptr || member.name != name) fail(ambiguous("argument", name));
    found = &member;
  }
  return found;
}

json::Value Arguments::value_given_for(std::string_view name) {
  if (!by_lowercase_name_) index_variables();
  const auto [first, last] = by_lowercase_name_->equal_range(lowercase(name));
  if (first == last) return {};
  if (std::next(first) != last || first->second.key != name) fail(ambiguous("variable", name));
  return first->second.value;
}

void Arguments::index_variables() {
  by_lowercase_name_.emplace();
  // Some servers would parse a string as JSON, and others would use the defaults.
  if (!variables_.text().empty() || !variables_.items().empty())
    fail(malformed("'variables' is not a JSON object"));
  for (const json::Member member : variables_.members()) {
    const auto is_plain = [](char c) { return is_ascii(c) && !is_control(c); };
    if (!std::all_of(member.key.begin(), member.key.end(), is_plain))
      fail(malformed("a key of 'variables' is not a GraphQL name"));
    by_lowercase_name_->emplace(lowercase(member.key), member);
  }
}

bool Arguments::fail(Refusal why) {
  if (!fault_) fault_ = std::move(why);
  return false;
}

}  // namespace postern::graphql
