// A request target, as the rules read it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/query.hpp"
#include "policy/refusal.hpp"

namespace postern {

struct Target {
  static constexpr std::size_t max_path_length = 4096;

  // Decoded once, without `;` parameters, repeated slashes or dot segments, and encoded again.
  std::string path;
  // The path for a server that takes `//` and `;` literally, where that differs.
  std::optional<std::string> literal_path;
  std::vector<QueryParameter> query;
  bool has_encoded_slash = false;
  // It held a dot segment or a backslash, which servers resolve in different ways.
  bool is_ambiguous = false;

  // `text` is in origin form: a path, then perhaps `?` and a query.
  static Result<Target> parse(std::string_view text);
};

// Whether canonical paths show this byte as itself, and not as %XX.
bool is_plain_in_path(char c);

}  // namespace postern
