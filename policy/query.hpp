// A query string, as the rules read it. Whatever it holds can be parsed: only a rule that needs an
// unreadable parameter makes that a fault.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace postern {

struct QueryValue : std::string {
  // False where servers differ on what the parameter says: its name or value has a bad escape, a
  // NUL, or bytes that are not UTF-8.
  bool is_readable = true;
};

struct QueryParameter {
  std::string name;  // If it is unreadable, the name that a lenient server could make of it.
  QueryValue value;
};

// `pair` is NAME=VALUE, or a name alone.
QueryParameter parse_parameter(std::string_view pair);
std::vector<QueryParameter> parse_query(std::string_view query);
// For the servers that split at `;` as well as at `&`.
std::vector<QueryParameter> parse_query_at_semicolons(std::string_view query);

}  // namespace postern
