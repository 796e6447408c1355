// What differs between two checkpoints.
#pragma once

#include "sandbox/project/checkpoint/blob_store.hpp"
#include "sandbox/project/checkpoint/checkpoint.hpp"

namespace postern::checkpoint {

// It points into the checkpoints. One side is null if the path was added or deleted.
struct FileChange {
  const Entry* before = nullptr;
  const Entry* after = nullptr;
  bool runs_on_host = false;

  const Entry& either() const { return after != nullptr ? *after : *before; }
  std::string_view verb() const;  // "added", "deleted" or "modified"
};

struct RefChange {
  std::string name;  // Also HEAD.
  std::string before;
  std::string after;
};

struct Changes {
  // A folder is listed only if nothing in it is, and of git's own files only those that can make it
  // run something.
  std::vector<FileChange> files;
  std::vector<RefChange> refs;
  // Files of objects that were overwritten, or deleted with no new pack to take their place.
  std::size_t lost_objects = 0;
};

// Every path that differs, in order.
std::vector<FileChange> differences(const Checkpoint& before, const Checkpoint& after);

Changes compare(const Checkpoint& before, const Checkpoint& after, const Scope& scope,
                BlobStore& store);

// For each change, its hunks in the unified format, as git writes them. They are not yet printable.
std::vector<std::string> hunks_of(const std::vector<FileChange>& files, const BlobStore& store);

}  // namespace postern::checkpoint
