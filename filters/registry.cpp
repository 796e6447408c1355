// filters/meson.build defines POSTERN_FILTERS as FILTER(normalise) FILTER(learn) and so on. The
// folder `learn` must then define `const FilterFactory& learn_filter()`.
#include <array>

#include "filters/filter.hpp"

namespace postern {

#define FILTER(name) const FilterFactory& name##_filter();
POSTERN_FILTERS
#undef FILTER

FilterFactories all_filters() {
#define FILTER(name) &name##_filter(),
  static const std::array factories{POSTERN_FILTERS};
#undef FILTER
  return factories;
}

}  // namespace postern
