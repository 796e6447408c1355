#include "policy/glob.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include <fmt/core.h>

namespace postern {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr int max_brace_depth = 8;
using Choices = std::vector<std::string>;

// The length of the escape, class or single byte that `pattern` starts with; npos if unfinished.
std::size_t atom_length(std::string_view pattern) {
  if (pattern[0] == '\\') return pattern.size() > 1 ? 2 : npos;
  if (pattern[0] != '[') return 1;
  const bool negated = pattern.starts_with("[!") || pattern.starts_with("[^");
  const auto close = pattern.find(']', negated ? 3 : 2);  // A `]` that comes first is a member.
  return close == npos ? npos : close + 1;
}

// Stars on the two sides of a brace are not a `**`. Three in a row act as one.
void append_across_brace(std::string& choice, std::string_view more) {
  if (choice.ends_with('*') && more.starts_with('*')) choice += '*';
  choice += more;
}

// Multiplies out the braces of `rest` up to its end or, inside braces, the next `,` or `}`.
Result<Choices, std::string> expand(std::string_view& rest, int depth);

Result<Choices, std::string> expand_group(std::string_view& rest, int depth) {
  if (depth == max_brace_depth)
    return fmt::format("its braces nest more than {} deep", max_brace_depth);
  Choices options;
  while (!rest.starts_with('}')) {
    if (rest.empty()) return std::string("a '{' is never closed");
    rest.remove_prefix(1);
    auto option = expand(rest, depth + 1);
    if (!option) return option;
    for (auto& text : *option) {
      if (!text.empty() && options.size() <= Glob::max_choices) options.push_back(std::move(text));
    }
  }
  rest.remove_prefix(1);
  if (options.empty()) options.emplace_back();
  return options;
}

Result<Choices, std::string> expand(std::string_view& rest, int depth) {
  Choices choices(1);
  while (!rest.empty() && (depth == 0 || (rest[0] != ',' && rest[0] != '}'))) {
    if (rest[0] == '}') return std::string("a '}' has no '{'");
    if (rest[0] != '{') {
      const auto length = atom_length(rest);
      if (length == npos)
        return std::string(rest[0] == '[' ? "a '[' is never closed" : "it ends in '\\'");
      for (auto& choice : choices) choice += rest.substr(0, length);
      rest.remove_prefix(length);
      continue;
    }
    auto options = expand_group(rest, depth);
    if (!options) return options;
    if (choices.size() * options->size() > Glob::max_choices) {
      return fmt::format("its braces give more than {} choices", Glob::max_choices);
    }
    Choices longer;
    for (const auto& choice : choices) {
      for (const auto& option : *options) append_across_brace(longer.emplace_back(choice), option);
    }
    choices = std::move(longer);
    if (!rest.starts_with('*')) continue;
    for (auto& choice : choices) append_across_brace(choice, "*");
    rest.remove_prefix(1);
  }
  return choices;
}

// Nothing if a range runs backwards.
std::optional<std::bitset<256>> parse_class(std::string_view members) {
  const bool negated = members[0] == '!' || members[0] == '^';
  if (negated) members.remove_prefix(1);
  std::bitset<256> set;
  while (!members.empty()) {
    const bool range = members.size() >= 3 && members[1] == '-';
    const unsigned first = static_cast<unsigned char>(members[0]);
    const unsigned last = range ? static_cast<unsigned char>(members[2]) : first;
    if (last < first) return std::nullopt;
    for (unsigned byte = first; byte <= last; ++byte) set.set(byte);
    members.remove_prefix(range ? 3 : 1);
  }
  return negated ? ~set : set;
}

}  // namespace

Result<Glob, std::string> Glob::compile(std::string_view pattern, Separator separator) {
  if (pattern.size() > max_length) return fmt::format("it is over {} bytes long", max_length);
  Glob glob;
  glob.pattern_ = pattern;
  glob.separator_ = separator;
  const auto choices = expand(pattern, 0);
  if (!choices) return choices.error();
  for (const auto& choice : *choices) {
    auto chain = glob.parse_chain(choice);
    if (!chain) return chain.error();
    glob.chains_.push_back(std::move(*chain));
  }
  return glob;
}

Glob Glob::literal(std::string_view text) {
  Glob glob;
  glob.pattern_ = text;
  Chain& chain = glob.chains_.emplace_back(Chain{.prefix = std::string(text)});
  for (const char c : text)
    chain.steps.push_back({Step::Kind::byte, static_cast<unsigned char>(c)});
  return glob;
}

Result<Glob::Chain, std::string> Glob::parse_chain(std::string_view pattern) {
  using enum Step::Kind;
  const char separator = static_cast<char>(separator_);
  Chain chain;
  for (std::size_t at = 0, end = 0; at < pattern.size(); at = end) {
    end = at + atom_length(pattern.substr(at));
    if (pattern[at] == '*') {
      end = std::min(pattern.find_first_not_of('*', at), pattern.size());
      const bool whole_segment = end - at == 2 && (at == 0 || pattern[at - 1] == separator) &&
                                 (end == pattern.size() || pattern[end] == separator);
      if (whole_segment && separator == '/' && end < pattern.size())
        chain.steps.push_back({folders});
      chain.steps.push_back({whole_segment || separator_ == Separator::none ? any_run : run});
    } else if (pattern[at] == '?') {
      chain.steps.push_back({one});
    } else if (pattern[at] == '[') {
      const auto members = parse_class(pattern.substr(at + 1, end - at - 2));
      if (!members)
        return fmt::format("a range in {} runs backwards", pattern.substr(at, end - at));
      const auto known = std::find(sets_.begin(), sets_.end(), *members);
      chain.steps.push_back({set, static_cast<std::uint16_t>(known - sets_.begin())});
      if (known == sets_.end()) sets_.push_back(*members);
    } else {
      if (chain.prefix.size() == chain.steps.size()) chain.prefix += pattern[end - 1];
      chain.steps.push_back({byte, static_cast<unsigned char>(pattern[end - 1])});
    }
  }
  return chain;
}

bool Glob::accepts(Step step, unsigned char byte) const {
  switch (step.kind) {
    case Step::Kind::byte: return byte == step.value;
    case Step::Kind::set: return sets_[step.value][byte];
    case Step::Kind::one:
    case Step::Kind::run:
      return separator_ == Separator::none || byte != static_cast<unsigned char>(separator_);
    case Step::Kind::any_run: return true;
    case Step::Kind::folders: return false;
  }
  return false;
}

// Adds `state`, and every state that follows from it without reading a byte. They stay in order.
void Glob::enter(const Chain& chain, std::uint32_t state, States& states) {
  const auto place = std::ranges::lower_bound(states, state);
  if (place != states.end() && *place == state) return;
  states.insert(place, state);
  if (state == chain.steps.size()) return;
  const Step step = chain.steps[state];
  if (step.repeats() || step.kind == Step::Kind::folders) enter(chain, state + 1, states);
  if (step.kind == Step::Kind::folders) enter(chain, state + 3, states);
}

bool Glob::matches(const Chain& chain, std::string_view text) const {
  if (!text.starts_with(chain.prefix)) return false;
  text.remove_prefix(chain.prefix.size());
  const auto last = static_cast<std::uint32_t>(chain.steps.size());
  const auto first = static_cast<std::uint32_t>(chain.prefix.size());
  if (first == last) return text.empty();
  const bool open_ended = chain.steps.back().kind == Step::Kind::any_run;
  if (open_ended && first + 1 == last) return true;

  thread_local States now;
  thread_local States next;
  now.clear();
  enter(chain, first, now);
  for (const char c : text) {
    next.clear();
    for (const auto state : now) {
      if (open_ended && state + 1 == last) return true;
      if (state == last || !accepts(chain.steps[state], static_cast<unsigned char>(c))) continue;
      enter(chain, chain.steps[state].repeats() ? state : state + 1, next);
    }
    if (next.empty()) return false;
    now.swap(next);
  }
  return std::find(now.begin(), now.end(), last) != now.end();
}

bool Glob::matches(std::string_view text) const {
  return std::any_of(chains_.begin(), chains_.end(),
                     [&](const Chain& chain) { return matches(chain, text); });
}

std::bitset<256> Glob::bytes_of(Step step) const {
  std::bitset<256> bytes;
  if (step.kind == Step::Kind::byte) return bytes.set(step.value);
  for (unsigned byte = 0; byte < 256; ++byte)
    bytes[byte] = accepts(step, static_cast<unsigned char>(byte));
  return bytes;
}

// Walks both chains in step, over the bytes that both accept.
bool Glob::intersects(const Chain& mine, const Glob& other, const Chain& theirs) const {
  if (!mine.prefix.starts_with(theirs.prefix) && !theirs.prefix.starts_with(mine.prefix))
    return false;
  std::set<std::pair<std::uint32_t, std::uint32_t>> seen;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> pending;
  const auto reach = [&](std::uint32_t my_state, std::uint32_t their_state) {
    States left;
    States right;
    enter(mine, my_state, left);
    enter(theirs, their_state, right);
    for (const auto a : left) {
      for (const auto b : right) {
        if (seen.emplace(a, b).second) pending.emplace_back(a, b);
      }
    }
  };
  reach(0, 0);
  while (!pending.empty()) {
    const auto [a, b] = pending.back();
    pending.pop_back();
    if (a == mine.steps.size() && b == theirs.steps.size()) return true;
    if (a == mine.steps.size() || b == theirs.steps.size()) continue;
    if ((bytes_of(mine.steps[a]) & other.bytes_of(theirs.steps[b])).none()) continue;
    reach(mine.steps[a].repeats() ? a : a + 1, theirs.steps[b].repeats() ? b : b + 1);
  }
  return false;
}

bool Glob::intersects(const Glob& other) const {
  for (const auto& mine : chains_) {
    for (const auto& theirs : other.chains_) {
      if (intersects(mine, other, theirs)) return true;
    }
  }
  return false;
}

bool Glob::intersects(const Chain& chain, const Language& language) const {
  unsigned start = 0;
  for (const char c : chain.prefix) {
    const auto next = language.next(start, c);
    if (!next) return false;
    start = *next;
  }
  std::set<std::pair<std::uint32_t, unsigned>> seen;
  std::vector<std::pair<std::uint32_t, unsigned>> pending;
  const auto reach = [&](std::uint32_t mine, unsigned theirs) {
    if (seen.contains({mine, theirs})) return;
    States states;
    enter(chain, mine, states);
    for (const auto state : states) {
      if (seen.emplace(state, theirs).second) pending.emplace_back(state, theirs);
    }
  };
  reach(static_cast<std::uint32_t>(chain.prefix.size()), start);
  while (!pending.empty()) {
    const auto [mine, theirs] = pending.back();
    pending.pop_back();
    if (mine == chain.steps.size()) {
      if (language.accepts(theirs)) return true;
      continue;
    }
    const Step step = chain.steps[mine];
    const bool is_literal = step.kind == Step::Kind::byte;
    for (unsigned byte = is_literal ? step.value : 0; byte <= (is_literal ? step.value : 255U);
         ++byte) {
      if (!accepts(step, static_cast<unsigned char>(byte))) continue;
      if (const auto next = language.next(theirs, static_cast<char>(byte)))
        reach(step.repeats() ? mine : mine + 1, *next);
    }
  }
  return false;
}

bool Glob::intersects(const Language& language) const {
  return std::ranges::any_of(chains_,
                             [&](const Chain& chain) { return intersects(chain, language); });
}

bool Matcher::matches(std::string_view text) const {
  return std::any_of(any.begin(), any.end(), [&](const Glob& glob) { return glob.matches(text); });
}

}  // namespace postern
