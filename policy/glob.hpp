// The policy's patterns. Matching takes time linear in the text, whatever the pattern.
#pragma once

#include <bitset>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/refusal.hpp"

namespace postern {

// The character that `*` and `?` do not cross.
enum class Separator : char { none = 0, slash = '/', dot = '.' };

// A set of texts, as a deterministic automaton that starts in state 0.
struct Language {
  // The state after one more byte, or nothing if no text of the set goes on so.
  std::function<std::optional<unsigned>(unsigned state, char byte)> next;
  std::function<bool(unsigned state)> accepts;
};

class Glob {
 public:
  static constexpr std::size_t max_length = 4096;
  static constexpr std::size_t max_choices = 256;  // What its braces may multiply out to.

  // The error says what is malformed.
  static Result<Glob, std::string> compile(std::string_view pattern, Separator separator);
  static Glob literal(std::string_view text);

  bool matches(std::string_view text) const;
  // Whether some text matches both.
  bool intersects(const Glob& other) const;
  bool intersects(const Language& language) const;
  const std::string& pattern() const { return pattern_; }

 private:
  struct Step {
    enum class Kind : std::uint8_t {
      byte,     // exactly `value`
      set,      // one of sets_[value]
      one,      // one byte that is not the separator
      run,      // any number of those
      any_run,  // any number of any bytes
      folders,  // no byte; may skip the two steps of the `**/` that follows
    };
    Kind kind;
    std::uint16_t value = 0;
    bool repeats() const { return kind == Kind::run || kind == Kind::any_run; }
  };
  // One choice of the pattern's braces: a chain of states, of which the last accepts.
  struct Chain {
    std::vector<Step> steps;
    std::string prefix;  // The leading `byte` steps, for a quick first test.
  };
  using States = std::vector<std::uint32_t>;

  Glob() = default;
  Result<Chain, std::string> parse_chain(std::string_view pattern);
  std::bitset<256> bytes_of(Step step) const;
  bool accepts(Step step, unsigned char byte) const;
  bool matches(const Chain& chain, std::string_view text) const;
  bool intersects(const Chain& mine, const Glob& other, const Chain& theirs) const;
  bool intersects(const Chain& chain, const Language& language) const;
  static void enter(const Chain& chain, std::uint32_t state, States& states);

  std::string pattern_;
  Separator separator_ = Separator::none;
  std::vector<Chain> chains_;
  std::vector<std::bitset<256>> sets_;
};

// One glob, or `{any: [...]}`.
struct Matcher {
  std::vector<Glob> any;
  bool matches(std::string_view text) const;
};

}  // namespace postern
