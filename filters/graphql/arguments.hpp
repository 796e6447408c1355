// A rule's `arguments`, over those of root fields with variables and their defaults substituted.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>

#include "base/json/json.hpp"
#include "filters/graphql/parser.hpp"
#include "policy/verdict.hpp"

namespace postern::graphql {

// It matches as json::fits_arguments does. Nothing is copied in a variable's place, and each is
// matched once, so a large one that is used many times costs no more than its size.
class Arguments {
 public:
  Arguments(const Operation& operation, json::Value variables)
      : operation_(operation), variables_(variables) {}

  bool fit(std::span<const NamedMatcher> wanted, const RootField& field, Side side);
  // Set once something that a rule reads could be read in two ways. No answer counts then.
  const std::optional<Refusal>& fault() const { return fault_; }

 private:
  struct Question {
    const Matcher& matcher;
    Side side;
  };

  bool fits(Question question, std::string_view path, const Value& value);
  bool fits_items(Question question, std::string_view path, const Value& list);
  bool fits_variable(Question question, std::string_view path, std::string_view name);
  bool fits_json(Question question, std::string_view path, json::Value value);
  const Value* member_of(const Value& object, std::string_view name);
  json::Value value_given_for(std::string_view name);
  void index_variables();
  bool fail(Refusal why);

  const Operation& operation_;
  json::Value variables_;
  std::optional<std::multimap<std::string, json::Member>> by_lowercase_name_;
  std::map<std::tuple<const Matcher*, std::string_view, std::string_view>, bool> answers_;
  std::optional<Refusal> fault_;
};

}  // namespace postern::graphql
