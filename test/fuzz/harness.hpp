// What every fuzz target uses. docs/inside/contributing.md says how they are run.
#pragma once

#include <functional>
#include <random>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>

#include "filters/http/body.hpp"

namespace postern::fuzz {

// Defining one makes it known, under the name that its seeds have in seeds.py.
struct FuzzTarget {
  FuzzTarget(std::string_view name, void (*run)(std::string_view input));
};

// Ends the program, as a sanitizer would, unless the property holds.
void require(bool holds, std::string_view property,
             std::source_location where = std::source_location::current());
void require_equal(std::string_view one, std::string_view other, std::string_view property,
                   std::source_location where = std::source_location::current());

// The text before and after the first `separator`.
std::pair<std::string_view, std::string_view> cut_at(std::string_view text,
                                                     std::string_view separator);
std::string replaced(std::string_view text, std::string_view part, std::string_view by);
// Takes a big-endian number off `bytes`, or as much of it as is there.
std::uint64_t take_number(std::string_view& bytes, std::size_t width);
std::string big_endian(std::uint64_t number, std::size_t width);

enum class Split : bool { whole, anywhere };

// Bytes as they arrive. The places of the cuts follow from the bytes, so a finding can be replayed.
class Arrival final : public Body {
 public:
  Arrival(std::string_view bytes, Split split);

  // Empty at the end. Each piece has its own allocation, so that a view that outlives it is caught.
  std::string_view next();
  // The same, with pauses in between.
  Result<Piece> take() override;

 private:
  std::string_view rest_;
  Split split_;
  std::minstd_rand random_;
  std::vector<char> piece_;
};

// All of a body, or as much as came before it was cut.
std::string drain(Body& body);

}  // namespace postern::fuzz
