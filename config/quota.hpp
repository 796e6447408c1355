// The configuration's `quotas`, validated. docs/reference/quotas.md describes each key.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "config/field.hpp"
#include "config/host_scope.hpp"
#include "config/limits.hpp"

namespace postern {

struct Quota {
  enum class Unit : std::uint8_t { requests, upload };

  Unit unit = Unit::requests;
  std::uint64_t limit = 0;
  Duration per{};
  bool is_for_each_source = false;
  HostScope hosts;
  // What it is counted under. It leaves out the limit and the place in the file, so that a change
  // to either forgets nothing.
  std::string key;
  std::string summary;  // As in "600 requests per 1m".
};

// An item with both `requests` and `upload` makes two.
std::vector<std::shared_ptr<const Quota>> read_quotas(const Field& field);

}  // namespace postern
