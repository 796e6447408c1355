// The keys of a call's body, as lenient servers read them.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "base/json/json.hpp"

namespace postern::inference {

// Walks of a body recurse, and go no deeper than this.
constexpr std::size_t max_depth = 1024;

using Words = std::initializer_list<std::string_view>;

// For what a key or type exempts from a check, which only its exact spelling does.
inline bool is_one_of(std::string_view text, Words words) {
  return std::ranges::find(words, text) != words.end();
}

// For what a key subjects to a check.
inline bool could_mean_any(std::string_view written, Words keys) {
  return std::ranges::any_of(keys,
                             [&](std::string_view key) { return json::could_mean(written, key); });
}

// The member, unless it is repeated or spelled in another case too.
inline json::Value sole(json::Value object, std::string_view key) {
  const auto found = object.find(key);
  return found ? *found : json::Value();
}

}  // namespace postern::inference
