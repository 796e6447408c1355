// Keeps a secret that an origin echoes from reaching the workload.
#pragma once

#include "filters/filter.hpp"

namespace postern {

// In `prepare`, by any filter: hides these in the attempt's response.
void mask(Attempt& attempt, const std::shared_ptr<const SecretPatterns>& patterns);

}  // namespace postern
