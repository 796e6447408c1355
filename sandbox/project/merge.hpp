// Adds one YAML document to another, whose text, comments and values stay as they are.
#pragma once

#include <set>
#include <string>

namespace postern {

// Adds the keys and list items of `fragment` that `text` lacks, with their comments. `offered`
// names all that earlier calls have seen: one of those that is missing was removed by the user, and
// stays out. Throws std::runtime_error if `text` cannot take an addition.
std::string merge_yaml(std::string text, std::string_view fragment, std::set<std::string>& offered);

}  // namespace postern
