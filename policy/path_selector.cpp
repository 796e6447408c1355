#include "policy/path_selector.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace postern {
namespace {

std::string escaped(std::string_view text, std::string_view special) {
  std::string out;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) out += '\\';
    out += c;
  }
  return out;
}

// `P/**` selects the literal P and all below it. Otherwise `*` crosses slashes, and braces are
// text.
std::string selecting_pattern(std::string_view pattern) {
  if (!pattern.ends_with("/**")) return escaped(pattern, "{}");
  return fmt::format("{{{0},{0}/*}}", escaped(pattern.substr(0, pattern.size() - 3), "\\*?[]{},"));
}

}  // namespace

Result<PathSelector, std::string> PathSelector::compile(std::string_view pattern,
                                                        bool trailing_slash) {
  PathSelector selector;
  if (pattern.empty()) return selector;
  selector.trailing_slash_ = trailing_slash;
  selector.rank_ =
      pattern.size() - static_cast<std::size_t>(std::count(pattern.begin(), pattern.end(), '*'));
  auto covering = Glob::compile(pattern, Separator::slash);
  if (!covering) return covering.error();
  selector.folded_ = fold_case(*covering);
  selector.covering_ = std::move(*covering);
  if (pattern == "**" || pattern == "/**") return selector;
  auto selecting = Glob::compile(selecting_pattern(pattern), Separator::none);
  if (!selecting) return selecting.error();
  selector.selecting_ = std::move(*selecting);
  return selector;
}

bool PathSelector::fits(const std::optional<Glob>& glob, std::string_view path) const {
  if (!glob || glob->matches(path)) return true;
  return trailing_slash_ && path.ends_with('/') && glob->matches(path.substr(0, path.size() - 1));
}

bool PathSelector::intersects(const PathSelector& other) const {
  return !selecting_ || !other.selecting_ || selecting_->intersects(*other.selecting_);
}

}  // namespace postern
