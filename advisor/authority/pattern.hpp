// Questions about sets of texts: whether globs have a text in common, which, and whether one lies
// within another. All are one search of their product automaton.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "policy/glob.hpp"

namespace postern::authority {

// The texts that match one of some globs, which must outlive it.
struct Pattern {
  std::span<const Glob> any;
  Separator separator = Separator::none;  // That they were compiled with.
  bool is_folded = false;                 // A deny rule's path, which has other spellings.

  static Pattern of(const Glob& glob, Separator separator) { return {{&glob, 1}, separator}; }
  bool matches(std::string_view text) const;
};

// The texts that match all of `all`, and none of `none`.
struct TextSet {
  std::vector<Pattern> all;
  std::vector<Pattern> none;
};

// One that is made of `alphabet`, unless a pattern spells it out.
std::optional<std::string> example_of(const TextSet& set, std::string_view alphabet);
// These two are false where the search would take too long.
bool is_empty(const TextSet& set);
bool is_within(const Pattern& inner, const Pattern& outer);

}  // namespace postern::authority
