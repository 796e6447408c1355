// Walks a scope, and decides what is too large to keep.
#pragma once

#include <set>

#include "sandbox/project/checkpoint/access.hpp"
#include "sandbox/project/checkpoint/ignored.hpp"

namespace postern::checkpoint {

struct CaptureRequest {
  Scope scope;
  // These paths are named and never read.
  std::set<std::string, std::less<>> hidden;
  // A file that has not changed since this checkpoint is not read again.
  const Checkpoint* cache = nullptr;
  // The checkpoint that the new one will be compared with. What that keeps is kept, and what it
  // leaves out is left out, so that a change to a .gitignore hides nothing.
  const Checkpoint* baseline = nullptr;
};

// A file that has to be read has no content yet. Throws std::runtime_error.
Checkpoint list_files(const CaptureRequest& request, IgnoredPaths& ignored, BorrowedRights& rights);

}  // namespace postern::checkpoint
