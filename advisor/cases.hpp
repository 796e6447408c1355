// The files that `postern test` reads: one JSON object a line. docs/reference/policy-testing.md has
// the keys.
#pragma once

#include <filesystem>

#include "advisor/offline.hpp"

namespace postern {

struct Case {
  Source source;
  std::string id;
  std::optional<std::filesystem::path> policy;
  Probe probe;
  Decision expected = Decision::allow;
};

std::vector<Case> read_cases(const std::filesystem::path& file, Diagnostics& diagnostics);

}  // namespace postern
