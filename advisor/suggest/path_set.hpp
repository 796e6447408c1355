// Request paths, of which many siblings fold into one glob. Folding as they come bounds the memory.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace postern::suggest {

class PathSet {
 public:
  static constexpr std::size_t many = 8;

  struct Pattern {
    std::string glob;
    bool is_folded = false;
    bool has_encoded_slash = false;
    std::string example;
    bool is_for_packages = false;
    bool is_chosen = false;  // By a person, so it needs no comment.
  };

  // `path` is canonical.
  void add(std::string_view path, bool may_fold);
  std::vector<Pattern> patterns() const;

 private:
  struct Node {
    std::map<std::string, Node, std::less<>> children;  // Once it is folded, there is one.
    bool is_folded = false;
    std::string example;  // A path that ends here.
    bool has_encoded_slash = false;
  };
  static void merge(Node& into, Node from, bool may_fold);
  static void collect(const Node& node, const std::string& glob, bool is_folded,
                      std::vector<Pattern>& found);

  Node root_;
};

}  // namespace postern::suggest
