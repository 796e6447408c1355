// A rule's `nested_fields`, over the dotted paths below an operation's root fields.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "filters/graphql/parser.hpp"
#include "policy/verdict.hpp"

namespace postern::graphql {

// For all of a request's operations. Fragments can multiply a short document's paths without end.
constexpr std::size_t max_path_bytes = std::size_t{256} << 10;

class NestedFields {
 public:
  // The paths are listed only when a rule reads them, and their size is taken from `bytes_left`.
  NestedFields(const Operation& operation, std::size_t& bytes_left)
      : operation_(operation), bytes_left_(bytes_left) {}

  bool fit(const Matcher& wanted, const RootField& field, Side side);
  // Set if the paths cannot be listed. No answer counts then.
  const std::optional<Refusal>& fault() const { return fault_; }

 private:
  struct Paths {
    std::vector<std::string> leaves;
    std::vector<std::string> others;  // Fields with fields of their own, and `path(argument)`.
  };

  void list(const std::vector<Nested>& selections, const std::string& above, std::size_t depth,
            Paths& paths);
  void spend(std::size_t bytes);

  const Operation& operation_;
  std::size_t& bytes_left_;
  std::map<const RootField*, Paths> paths_;
  std::optional<Refusal> fault_;
};

}  // namespace postern::graphql
