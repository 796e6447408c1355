#include "base/json/tree.hpp"
#include "test/fuzz/harness.hpp"

namespace postern::fuzz {
namespace {

using json::Kind;
using json::Tree;

void require_same(const Tree& dense, std::uint32_t one, const Tree& sparse, std::uint32_t other) {
  const json::Node node = dense[one];
  require(node.kind == sparse.kind_at(other) && node.start == sparse[other].start &&
              node.size == sparse[other].size,
          "a value has the same kind and place");
  if (node.kind == Kind::string) {
    require_equal(dense.text(node), sparse.text(sparse[other]), "a string has the same text");
    require(node.has_lone_surrogate == sparse[other].has_lone_surrogate, "and is as exact");
  }
  if (node.kind != Kind::array && node.kind != Kind::object) return;
  std::uint32_t found = sparse.first_in(other);
  for (auto child = dense.first_in(one); child != dense.end_of(one); child = dense.after(child)) {
    require_same(dense, child, sparse, found);
    found = sparse.after(found);
  }
  require(found == sparse.end_of(other), "a container has the same children");
}

// The input is a JSON text, which is read both as a short and as a long one is.
const FuzzTarget json_texts("json", [](std::string_view input) {
  Tree dense;
  Tree sparse;
  const bool is_valid = !dense.parse(input, SIZE_MAX);
  require(is_valid == !sparse.parse(input, 0), "both take the same texts");
  if (is_valid) require_same(dense, dense.root(), sparse, sparse.root());
});

}  // namespace
}  // namespace postern::fuzz
