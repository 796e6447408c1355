#include "advisor/suggest/path_set.hpp"

#include <utility>

#include "advisor/suggest/literal.hpp"
#include "base/text.hpp"

namespace postern::suggest {

void PathSet::add(std::string_view path, bool may_fold) {
  Node branch;
  Node* last = &branch;
  for (const auto segment : split(path.substr(1), '/'))
    last = &last->children[std::string(segment)];
  last->example = path;
  last->has_encoded_slash = contains(path, "%2F");
  merge(root_, std::move(branch), may_fold);
}

void PathSet::merge(Node& into, Node from, bool may_fold) {
  if (into.example.empty()) into.example = std::move(from.example);
  into.has_encoded_slash |= from.has_encoded_slash;
  for (auto& [name, child] : from.children)
    merge(into.children[into.is_folded ? "" : name], std::move(child), may_fold);
  if (into.is_folded || !(from.is_folded || (may_fold && into.children.size() >= many))) return;
  into.is_folded = true;
  for (auto& [name, child] : std::exchange(into.children, {}))
    merge(into.children[""], std::move(child), may_fold);
}

void PathSet::collect(const Node& node, const std::string& glob, bool is_folded,
                      std::vector<Pattern>& found) {
  if (!node.example.empty())
    found.push_back({glob, is_folded, node.has_encoded_slash, node.example});
  for (const auto& [name, child] : node.children) {
    collect(child, glob + "/" + (node.is_folded ? "*" : glob_for(name)),
            is_folded || node.is_folded, found);
  }
}

std::vector<PathSet::Pattern> PathSet::patterns() const {
  std::vector<Pattern> found;
  collect(root_, "", false, found);
  return found;
}

}  // namespace postern::suggest
