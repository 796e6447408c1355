// Knows a package registry or its file host by the layout of its paths, so that one rule can serve
// every package.
#pragma once

#include <string>
#include <vector>

#include "advisor/audit/record.hpp"

namespace postern::suggest {

struct Downloads {
  std::vector<std::string> globs;  // None if the request is not for a package.
  bool has_scoped_names = false;   // npm asks for @scope%2Fname.
};

// `path` is canonical.
Downloads downloads_like(const AuditRecord& record, std::string_view path);

}  // namespace postern::suggest
