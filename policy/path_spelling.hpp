// The spellings of a canonical path that many servers take for the same resource: in another letter
// case, with or without a trailing slash, and with %2F or %5C read as a slash.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "policy/glob.hpp"

namespace postern {

// A canonical path or a glob over such, in lower case. That takes in the escaped letters of the
// Latin, Greek, Cyrillic and Armenian alphabets.
std::string fold_case(std::string_view path);
Glob fold_case(const Glob& path_glob);

// A path that is compared in all of its spellings. They are worked out when first needed.
class PathSpellings {
 public:
  explicit PathSpellings(std::string_view path) : path_(path) {}

  // `folded` comes from fold_case.
  bool match(const Glob& folded) const;

 private:
  std::string_view path_;
  mutable std::vector<std::string> all_;
};

// Whether some path has a spelling for each. Both come from fold_case.
bool share_a_path(const Glob& folded, const Glob& other);

}  // namespace postern
