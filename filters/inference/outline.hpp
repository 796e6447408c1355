// The upper levels of JSON objects of any size, in bounded memory. A reply's token counts stand
// there, beside text and vectors that can run to megabytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/json/scanner.hpp"

namespace postern::inference {

class Outline {
 public:
  static constexpr std::size_t max_bytes = std::size_t{512} << 10;

  // Takes from the front of `bytes` as far as the end of the next object, and gives that object
  // with long strings emptied, and the arrays and objects that hold no counts. What stands between
  // objects is skipped.
  std::optional<std::string> next(std::string_view& bytes);
  // The size of the string values that were left out since the last call.
  std::size_t take_text_bytes() { return std::exchange(text_bytes_, 0); }
  bool is_inside_object() const { return scanner_.depth() > 0; }

 private:
  void add_string(const json::Token& token);
  void add_other(const json::Token& token);
  void keep(std::string_view text);
  void open(char bracket, std::size_t depth);
  bool follows(std::string_view key) const;

  std::string kept_;
  json::Scanner scanner_;
  std::size_t emptied_depth_ = 0;  // Of the array or object that is being left out, or 0.
  std::size_t usage_depth_ = 0;    // Of the `usage` that is being kept whole, or 0.
  bool is_in_candidates_ = false;  // Gemini says in each whether it is finished.
  std::size_t string_limit_ = 0;
  std::size_t string_size_ = 0;
  std::size_t string_start_ = 0;  // In `kept_`.
  std::size_t text_bytes_ = 0;
};

}  // namespace postern::inference
