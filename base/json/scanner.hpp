// Finds its way through JSON by quotes and brackets alone, for text that a parser cannot take: a
// stream too long to hold, or a reply that clients read although it is not quite valid. It checks
// nothing, so no request is judged by it.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace postern::json {

struct Token {
  enum class Kind : std::uint8_t { open, close, comma, colon, string, other };

  Kind kind;
  // A string has its quotes. `other` is a run of numbers, words and white space.
  std::string_view text;
  std::size_t depth;  // How many brackets are around it. A bracket is not inside itself.
  // A string comes in several tokens if the input is cut inside it.
  bool starts = true;
  bool ends = true;
};

class Scanner {
 public:
  // Takes one token off the front of `bytes`, which must not be empty.
  Token next(std::string_view& bytes);
  std::size_t depth() const { return depth_; }

 private:
  Token take_string(std::string_view& bytes);

  std::size_t depth_ = 0;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
};

// An array's item or an object's member, as it is written, without white space around it.
struct Child {
  std::string_view key;  // With its quotes. Empty in an array.
  std::string_view value;
};

// None unless `text` starts with `bracket`, which is `[` or `{`, and closes it.
std::vector<Child> children_of(std::string_view text, char bracket);
// The same one by one, for a container of any size. False if it is not closed.
bool for_each_child(std::string_view text, char bracket,
                    const std::function<void(const Child&)>& visit);

}  // namespace postern::json
