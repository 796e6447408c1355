#include "filters/graphql/nested_fields.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace postern::graphql {

bool NestedFields::fit(const Matcher& wanted, const RootField& field, Side side) {
  const auto [place, is_new] = paths_.try_emplace(&field);
  Paths& paths = place->second;
  if (is_new) list(field.nested, std::string(field.name), 0, paths);
  if (fault_) return false;
  const auto fits = [&](const std::string& path) { return wanted.matches(path); };
  if (side == Side::allow) return std::ranges::all_of(paths.leaves, fits);
  return std::ranges::any_of(paths.leaves, fits) || std::ranges::any_of(paths.others, fits);
}

void NestedFields::list(const std::vector<Nested>& selections, const std::string& above,
                        std::size_t depth, Paths& paths) {
  if (depth > max_depth)
    fault_ = malformed(fmt::format("the GraphQL fragments nest more than {} deep", max_depth));
  for (const Nested& one : selections) {
    spend(above.size() + one.name.size());
    if (fault_) return;
    if (one.is_spread) {
      if (const auto found = operation_.fragments.find(one.name);
          found != operation_.fragments.end()) {
        list(found->second, above, depth + 1, paths);
      } else {
        fault_ = malformed("the GraphQL operation spreads a fragment that is not defined");
      }
      continue;
    }
    const std::string path = fmt::format("{}.{}", above, one.name);
    (one.nested.empty() ? paths.leaves : paths.others).push_back(path);
    for (const std::string_view argument : one.arguments) {
      spend(path.size() + argument.size());
      if (fault_) return;
      paths.others.push_back(fmt::format("{}({})", path, argument));
    }
    list(one.nested, path, depth + 1, paths);
  }
}

void NestedFields::spend(std::size_t bytes) {
  if (bytes > bytes_left_) {
    fault_ = malformed(
        fmt::format("the paths of the GraphQL request's fields are over {} bytes", max_path_bytes));
  }
  bytes_left_ -= std::min(bytes, bytes_left_);
}

}  // namespace postern::graphql
