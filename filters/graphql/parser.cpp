#include "filters/graphql/parser.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "filters/graphql/lexer.hpp"

namespace postern::graphql {
namespace {

struct Document {
  std::vector<Operation> operations;
  std::map<std::string_view, Selections> fragments;
};

enum class Variables : bool { forbidden, allowed };

std::vector<Nested> as_nested(Selections selections) {
  std::vector<Nested> all;
  for (RootField& field : selections.fields) {
    Nested& one = all.emplace_back(Nested{.name = field.name, .nested = std::move(field.nested)});
    for (const Value& argument : field.arguments.items) one.arguments.push_back(argument.name);
  }
  for (const auto name : selections.spreads) all.push_back({.name = name, .is_spread = true});
  return all;
}

// Recursive descent, a function for each production. After the first fault there are no more
// tokens, so every loop ends and every function returns.
class Parser {
 public:
  explicit Parser(std::string_view source) : source_(source), rest_(source) { advance(); }

  Result<Document> document() {
    Document document;
    do {
      if (description() && token_.text == "{") fail("a description needs an operation's type");
      if (!accept("fragment")) {
        document.operations.push_back(operation());
        continue;
      }
      if (token_.text == "on") fail("a fragment cannot be named 'on'");
      const auto [place, is_new] = document.fragments.try_emplace(name());
      if (!is_new) fail("two fragments have the same name");
      expect("on");
      name();
      directives(Variables::allowed);
      selection_set(place->second);
    } while (token_.kind != Token::Kind::end);
    if (fault_) return std::move(*fault_);
    return document;
  }

 private:
  // Section 2.2 of the September 2025 edition. It has no effect on what is run.
  bool description() {
    if (token_.kind != Token::Kind::string) return false;
    advance();
    return true;
  }

  Operation operation() {
    Operation operation;
    if (token_.text != "{") {
      if (accept("mutation")) {
        operation.type = OperationType::mutation;
      } else if (accept("subscription")) {
        operation.type = OperationType::subscription;
      } else if (!accept("query")) {
        fail("expected an operation or a fragment");
      }
      if (token_.kind == Token::Kind::name) operation.name = name();
      if (token_.text == "(") one_or_more("(", ")", [&] { variable_definition(operation); });
      directives(Variables::allowed);
    }
    selection_set(operation.selections);
    return operation;
  }

  void variable_definition(Operation& operation) {
    description();
    expect("$");
    const auto [place, is_new] = operation.variables.try_emplace(name());
    if (!is_new) fail("two variables have the same name");
    expect(":");
    type();
    if (accept("=")) place->second = value(Variables::forbidden);
    directives(Variables::forbidden);
  }

  void type() {
    if (token_.text == "[") {
      open("[");
      type();
      close("]");
    } else {
      name();
    }
    accept("!");
  }

  void selection_set(Selections& kept) {
    one_or_more("{", "}", [&] { accept("...") ? fragment(kept) : field(kept); });
  }

  void field(Selections& kept) {
    RootField field{name()};
    if (accept(":")) field.name = name();
    field.arguments.items = arguments(Variables::allowed);
    directives(Variables::allowed);
    if (token_.text == "{") {
      Selections below;
      selection_set(below);
      field.nested = as_nested(std::move(below));
    }
    kept.fields.push_back(std::move(field));
  }

  void fragment(Selections& kept) {
    const bool has_condition = accept("on");
    const bool is_spread = !has_condition && token_.kind == Token::Kind::name;
    const auto named = has_condition || is_spread ? name() : std::string_view();
    directives(Variables::allowed);
    if (!is_spread) return selection_set(kept);
    kept.spreads.push_back(named);
  }

  void directives(Variables variables) {
    while (accept("@")) {
      name();
      arguments(variables);
    }
  }

  std::vector<Value> arguments(Variables variables) {
    std::vector<Value> all;
    if (token_.text == "(") one_or_more("(", ")", [&] { all.push_back(named_value(variables)); });
    return all;
  }

  Value named_value(Variables variables) {
    const auto key = name();
    expect(":");
    Value named = value(variables);
    named.name = key;
    return named;
  }

  Value value(Variables variables) {
    using enum Value::Kind;
    if (token_.text == "[" || token_.text == "{") return list_or_object(variables);
    if (variables == Variables::allowed && accept("$")) return {variable, name()};
    Value scalar{.text = token_.text};
    switch (token_.kind) {
      case Token::Kind::name: scalar.kind = token_.text == "null" ? null : word; break;
      case Token::Kind::number: scalar.kind = number; break;
      case Token::Kind::string: scalar.kind = string; break;
      default: fail("expected a value");
    }
    advance();
    return scalar;
  }

  Value list_or_object(Variables variables) {
    const bool is_list = token_.text == "[";
    const std::string_view closer = is_list ? "]" : "}";
    Value whole{.kind = is_list ? Value::Kind::list : Value::Kind::object};
    open(token_.text);
    while (continues_before(closer))
      whole.items.push_back(is_list ? value(variables) : named_value(variables));
    close(closer);
    return whole;
  }

  std::string_view name() {
    const auto text = token_.text;
    if (token_.kind != Token::Kind::name) fail("expected a name");
    advance();
    return text;
  }

  template <class Item>
  void one_or_more(std::string_view opener, std::string_view closer, const Item& item) {
    open(opener);
    if (fault_) return;
    do {
      item();
    } while (continues_before(closer));
    close(closer);
  }

  bool continues_before(std::string_view closer) const {
    return token_.kind != Token::Kind::end && token_.text != closer;
  }

  void open(std::string_view opener) {
    if (++depth_ > max_depth) fail(fmt::format("it nests more than {} deep", max_depth));
    expect(opener);
  }

  void close(std::string_view closer) {
    --depth_;
    expect(closer);
  }

  bool accept(std::string_view text) {
    if (token_.text != text) return false;
    advance();
    return true;
  }

  void expect(std::string_view text) {
    if (!accept(text)) fail(fmt::format("expected '{}'", text));
  }

  void advance() {
    if (fault_) return;
    token_ = take_token(rest_);
    if (token_.kind == Token::Kind::invalid) fail(token_.fault);
    if (token_.kind != Token::Kind::end && ++tokens_ > max_tokens)
      fail(fmt::format("it has more than {} tokens", max_tokens));
  }

  // It names the place and never quotes it, since the message is logged.
  void fail(std::string_view why) {
    if (fault_) return;
    const std::string_view before = source_.substr(0, token_.text.begin() - source_.begin());
    const std::size_t line_start = before.rfind('\n') + 1;
    fault_ = malformed(fmt::format("the GraphQL document is refused at line {}, column {}: {}",
                                   std::count(before.begin(), before.end(), '\n') + 1,
                                   before.size() - line_start + 1, why));
    token_ = {};
  }

  std::string_view source_;
  std::string_view rest_;
  Token token_;
  std::size_t tokens_ = 0;
  std::size_t depth_ = 0;
  std::optional<Refusal> fault_;
};

Result<Operation> take_operation(Document& document, std::string_view name) {
  auto& operations = document.operations;
  if (!name.empty()) std::erase_if(operations, [&](const auto& one) { return one.name != name; });
  if (operations.size() == 1) return std::move(operations.front());
  if (name.empty()) {
    return malformed(operations.empty()
                         ? "the GraphQL document has no operation"
                         : "the GraphQL document has several operations, and no operationName");
  }
  return malformed(fmt::format("operationName fits {} in the GraphQL document",
                               operations.empty() ? "no operation" : "several operations"));
}

// A fragment is emptied as it is spread, so cycles and repeats add nothing.
std::optional<Refusal> spread_fragments(Document& document, Selections& root) {
  for (std::size_t index = 0; index < root.spreads.size(); ++index) {
    const auto place = document.fragments.find(root.spreads[index]);
    if (place == document.fragments.end())
      return malformed("the GraphQL operation spreads a fragment that is not defined");
    Selections fragment = std::exchange(place->second, {});
    std::move(fragment.fields.begin(), fragment.fields.end(), std::back_inserter(root.fields));
    root.spreads.insert(root.spreads.end(), fragment.spreads.begin(), fragment.spreads.end());
  }
  return std::nullopt;
}

}  // namespace

Result<Operation> choose_operation(std::string_view document, std::string_view name) {
  auto parsed = Parser(document).document();
  if (!parsed) return parsed.error();
  auto operation = take_operation(*parsed, name);
  if (!operation) return operation;
  for (const auto& [key, fragment] : parsed->fragments)
    operation->fragments.emplace(key, as_nested(fragment));
  if (auto refusal = spread_fragments(*parsed, operation->selections)) return std::move(*refusal);
  return operation;
}

}  // namespace postern::graphql
