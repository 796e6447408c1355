#include "advisor/authority/pattern.hpp"

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <deque>
#include <set>
#include <unordered_set>

#include "base/text.hpp"
#include "policy/path_spelling.hpp"

namespace postern::authority {
namespace {

using Bytes = std::bitset<256>;
using Choices = std::vector<std::string>;

constexpr std::size_t max_work = 2'000'000;  // States that are stepped over a byte.

// The patterns here have compiled, so each class and brace is closed.
std::size_t atom_length(std::string_view pattern) {
  if (pattern[0] != '[') return pattern[0] == '\\' && pattern.size() > 1 ? 2 : 1;
  return pattern.find(']', pattern[1] == '!' || pattern[1] == '^' ? 3 : 2) + 1;
}

// Stars on the two sides of a brace act as one.
std::string joined(const std::string& left, std::string_view right) {
  return left + (left.ends_with('*') && right.starts_with('*') ? "*" : "") + std::string(right);
}

Choices expand(std::string_view& rest, bool is_in_braces) {
  Choices choices(1);
  while (!rest.empty() && !(is_in_braces && (rest[0] == ',' || rest[0] == '}'))) {
    if (rest[0] != '{') {
      const auto atom = rest.substr(0, atom_length(rest));
      for (auto& choice : choices) choice += atom;
      rest.remove_prefix(atom.size());
      continue;
    }
    Choices longer;
    while (!rest.starts_with('}')) {
      rest.remove_prefix(1);
      for (const auto& option : expand(rest, true)) {
        for (const auto& choice : option.empty() ? Choices() : choices)
          longer.push_back(joined(choice, option));
      }
    }
    rest.remove_prefix(1);
    if (!longer.empty()) choices = std::move(longer);
    if (!rest.starts_with('*')) continue;
    for (auto& choice : choices) choice = joined(choice, "*");
    rest.remove_prefix(1);
  }
  return choices;
}

Choices choices_of(const Glob& glob) {
  std::string_view rest = glob.pattern();
  return expand(rest, false);
}

Bytes bytes_of_class(std::string_view atom) {
  const bool is_negated = atom[1] == '!' || atom[1] == '^';
  atom = atom.substr(0, atom.size() - 1).substr(is_negated ? 2 : 1);
  Bytes bytes;
  while (!atom.empty()) {
    const std::size_t length = atom.size() >= 3 && atom[1] == '-' ? 3 : 1;
    const unsigned last = static_cast<unsigned char>(atom[length - 1]);
    for (unsigned byte = static_cast<unsigned char>(atom[0]); byte <= last; ++byte) bytes.set(byte);
    atom.remove_prefix(length);
  }
  return is_negated ? ~bytes : bytes;
}

// The first choice, with an `x` for each wildcard. It reads better than the shortest text.
std::string plain_instance(const Glob& glob) {
  const std::string choice = choices_of(glob).front();
  std::string text;
  for (std::string_view rest = choice; !rest.empty();) {
    auto atom = rest.substr(0, atom_length(rest));
    if (atom == "*") atom = rest.substr(0, rest.find_first_not_of('*'));
    if (atom[0] == '[') {
      text += atom[1] == '!' || atom[1] == '^' ? 'x' : atom[1];
    } else {
      text += atom[0] == '*' || atom[0] == '?' ? 'x' : atom.back();
    }
    rest.remove_prefix(atom.size());
  }
  return text;
}

class Search {
 public:
  explicit Search(const TextSet& set) : wanted_(set.all.size()) {
    for (const auto* patterns : {&set.all, &set.none}) {
      for (const Pattern& pattern : *patterns) {
        for (const Glob& glob : pattern.any) add_glob(glob, pattern);
        ++owner_;
      }
    }
  }

  bool takes_empty_text() const { return accepts(start_); }
  bool gave_up() const { return work_ > max_work; }

  // The shortest text that is not empty.
  std::optional<std::string> run(std::string_view alphabet) {
    const std::string letters = distinct_letters(alphabet);
    std::set<States> seen{start_};
    std::deque<std::pair<States, std::string>> pending{{start_, ""}};
    for (; !pending.empty() && !gave_up(); pending.pop_front()) {
      for (const char letter : letters) {
        States next = step(pending.front().first, static_cast<unsigned char>(letter));
        if (!is_alive(next)) continue;
        std::string text = pending.front().second + letter;
        if (accepts(next)) return text;
        if (seen.insert(next).second) pending.emplace_back(std::move(next), std::move(text));
      }
    }
    return std::nullopt;
  }

 private:
  struct State {
    enum class Kind : std::uint8_t { once, repeats, folders, end };
    Kind kind;
    std::size_t owner;  // Which pattern it is of.
    Bytes bytes;
  };
  using States = std::set<std::size_t>;

  void add_glob(const Glob& glob, const Pattern& pattern) {
    for (const std::string& choice : choices_of(glob)) {
      add_chain(choice, pattern);
      if (!pattern.is_folded) continue;
      add_chain(choice + "/", pattern);
      const std::size_t tail = choice.ends_with("/**") ? 3 : choice.ends_with('/') ? 1 : 0;
      const std::string bare = choice.substr(0, choice.size() - tail);
      if (tail > 0 && !bare.ends_with('*')) add_chain(bare, pattern);
    }
  }

  void add_chain(std::string_view text, const Pattern& pattern) {
    using enum State::Kind;
    const char separator = static_cast<char>(pattern.separator);
    Bytes in_segment = ~Bytes();
    if (separator != 0) in_segment.reset(static_cast<unsigned char>(separator));
    const std::size_t first = states_.size();
    for (std::size_t at = 0, next = 0; at < text.size(); at = next) {
      next = at + atom_length(text.substr(at));
      if (text[at] == '*') {
        next = std::min(text.find_first_not_of('*', at), text.size());
        const bool is_whole = next - at == 2 && (at == 0 || text[at - 1] == separator) &&
                              (next == text.size() || text[next] == separator);
        if (is_whole && separator == '/' && next < text.size())
          states_.push_back({folders, owner_, {}});
        states_.push_back({repeats, owner_, is_whole ? ~Bytes() : in_segment});
        continue;
      }
      Bytes bytes = text[at] == '?'   ? in_segment
                    : text[at] == '[' ? bytes_of_class(text.substr(at, next - at))
                                      : Bytes().set(static_cast<unsigned char>(text[next - 1]));
      for (unsigned upper = 'A'; pattern.is_folded && upper <= 'Z'; ++upper)
        bytes[upper] = bytes[upper + 32];
      states_.push_back({once, owner_, bytes});
    }
    states_.push_back({end, owner_, {}});
    enter(first, start_);
  }

  void enter(std::size_t state, States& states) const {
    using enum State::Kind;
    if (!states.insert(state).second) return;
    const auto kind = states_[state].kind;
    if (kind == repeats || kind == folders) enter(state + 1, states);
    if (kind == folders) enter(state + 3, states);
  }

  States step(const States& now, unsigned char byte) {
    work_ += now.size();
    States next;
    for (const std::size_t state : now) {
      if (states_[state].bytes[byte])
        enter(states_[state].kind == State::Kind::repeats ? state : state + 1, next);
    }
    return next;
  }

  // States are in the order of their patterns, and those of `all` come first.
  std::size_t count_wanted(const States& states, bool only_at_end) const {
    std::size_t found = 0;
    for (const std::size_t state : states) {
      const State& one = states_[state];
      if (found < wanted_ && one.owner == found && (!only_at_end || one.kind == State::Kind::end))
        ++found;
    }
    return found;
  }

  bool is_alive(const States& states) const { return count_wanted(states, false) == wanted_; }

  bool accepts(const States& states) const {
    return count_wanted(states, true) == wanted_ && std::ranges::none_of(states, [&](auto state) {
             return states_[state].kind == State::Kind::end && states_[state].owner >= wanted_;
           });
  }

  // One of each group of letters that no pattern tells apart.
  std::string distinct_letters(std::string_view alphabet) const {
    std::unordered_set<Bytes> classes;
    for (const State& state : states_) classes.insert(state.bytes);
    std::set<std::string> seen;
    std::string letters;
    for (const char letter : alphabet) {
      std::string signature;
      for (const Bytes& bytes : classes)
        signature += bytes[static_cast<unsigned char>(letter)] ? '1' : '0';
      if (seen.insert(signature).second) letters += letter;
    }
    return letters;
  }

  std::vector<State> states_;
  States start_;
  std::size_t wanted_;
  std::size_t owner_ = 0;
  std::size_t work_ = 0;
};

std::optional<std::string> plain_example(const TextSet& set) {
  const auto is_member = [&](const std::string& text) {
    const auto matches = [&](const Pattern& pattern) { return pattern.matches(text); };
    return std::ranges::all_of(set.all, matches) && std::ranges::none_of(set.none, matches);
  };
  for (const Pattern& pattern : set.all) {
    for (const Glob& glob : pattern.any) {
      if (std::string text = plain_instance(glob); is_member(text)) return text;
    }
  }
  return std::nullopt;
}

}  // namespace

bool Pattern::matches(std::string_view text) const {
  return std::ranges::any_of(any, [&](const Glob& glob) {
    return is_folded ? PathSpellings(text).match(glob) : glob.matches(text);
  });
}

std::optional<std::string> example_of(const TextSet& set, std::string_view alphabet) {
  auto text = plain_example(set);
  return text ? text : Search(set).run(alphabet);
}

bool is_empty(const TextSet& set) {
  if (plain_example(set)) return false;
  std::string every_byte;
  for (int byte = 0; byte < 256; ++byte) every_byte += static_cast<char>(byte);
  Search search(set);
  return !search.takes_empty_text() && !search.run(every_byte) && !search.gave_up();
}

bool is_within(const Pattern& inner, const Pattern& outer) {
  const auto is_listed = [&](const Glob& glob) {
    return std::ranges::count(outer.any, glob.pattern(), &Glob::pattern) > 0;
  };
  if (inner.separator == outer.separator && inner.is_folded == outer.is_folded &&
      std::ranges::all_of(inner.any, is_listed))
    return true;
  return is_empty({{inner}, {outer}});
}

}  // namespace postern::authority
