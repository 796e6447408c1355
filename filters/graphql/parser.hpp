// Executable GraphQL documents. All of the syntax is checked, and only what rules read is kept.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "policy/model.hpp"
#include "policy/refusal.hpp"

namespace postern::graphql {

constexpr std::size_t max_depth = 128;
constexpr std::size_t max_tokens = 20'000;

struct Value {
  // A word is an enum value, true or false.
  enum class Kind : std::uint8_t { null, word, number, string, variable, list, object };
  Kind kind = Kind::null;
  std::string_view text;     // As written. A variable's is its name.
  std::string_view name;     // In the object that holds it.
  std::vector<Value> items;  // Of a list or an object.
};

// A field below the top level, or the spread of a fragment.
struct Nested {
  std::string_view name;  // Never its alias.
  bool is_spread = false;
  std::vector<std::string_view> arguments;  // Their names.
  std::vector<Nested> nested;               // With those of its inline fragments.
};

struct RootField {
  std::string_view name;  // Never its alias.
  Value arguments{.kind = Value::Kind::object};
  std::vector<Nested> nested;
};

// The top level of a selection set, with that of its inline fragments.
struct Selections {
  std::vector<RootField> fields;
  std::vector<std::string_view> spreads;
};

struct Operation {
  OperationType type = OperationType::query;
  std::string_view name;
  // Each with its default, which is null if it has none.
  std::map<std::string_view, Value> variables;
  Selections selections;
  // Each fragment of the document, as it is where a field spreads it.
  std::map<std::string_view, std::vector<Nested>> fragments;
};

// The operation that a server would run: the one with this name, or with no name the only one. Its
// fields include those of the fragments that it spreads, each once. It points into `document`.
Result<Operation> choose_operation(std::string_view document, std::string_view name);

}  // namespace postern::graphql
