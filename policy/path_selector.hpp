// An endpoint's `path`. It is read in two ways: loosely to select the endpoint that parses a
// request, and as a rule's glob to say whether the endpoint's rules cover it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "policy/glob.hpp"
#include "policy/path_spelling.hpp"

namespace postern {

class PathSelector {
 public:
  // Selects and covers every path.
  PathSelector() = default;
  // With `trailing_slash`, "/mcp" stands for "/mcp/" too.
  static Result<PathSelector, std::string> compile(std::string_view pattern, bool trailing_slash);

  bool selects(std::string_view path) const { return fits(selecting_, path); }
  bool covers(std::string_view path) const { return fits(covering_, path); }
  // For deny rules, which reach every spelling of a path.
  bool covers_one_of(const PathSpellings& path) const { return !folded_ || path.match(*folded_); }
  // Of the endpoints that select a path, the one with the highest rank parses the request.
  std::size_t rank() const { return rank_; }
  bool intersects(const PathSelector& other) const;
  std::string_view pattern() const { return covering_ ? covering_->pattern() : std::string_view(); }

 private:
  bool fits(const std::optional<Glob>& glob, std::string_view path) const;

  std::optional<Glob> selecting_;
  std::optional<Glob> covering_;
  std::optional<Glob> folded_;
  std::size_t rank_ = 0;
  bool trailing_slash_ = false;
};

}  // namespace postern
