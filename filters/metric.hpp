#pragma once

#include <string_view>

namespace postern {

// A Prometheus metric. Whoever counts it declares it, as a constant.
struct Metric {
  std::string_view name;
  std::string_view help;
};

}  // namespace postern
