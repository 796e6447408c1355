#pragma once

#include "sandbox/project/checkpoint/blob_store.hpp"
#include "sandbox/project/checkpoint/checkpoint.hpp"

namespace postern::checkpoint {

struct RestoreResult {
  std::vector<std::string> notes;
  std::vector<std::string> failures;
};

// Throws std::runtime_error unless the store has all that it takes to go there, and back.
void require_blobs(const Checkpoint& current, const Checkpoint& wanted, const BlobStore& store);

// Turns `current`, which must be saved already, into `wanted`. It deletes only what `current`
// keeps, follows no link, and never writes into an existing file, which may be a hard link.
// It goes on after a path that fails.
RestoreResult restore(const Checkpoint& current, const Checkpoint& wanted, const Scope& scope,
                      BlobStore& store);

}  // namespace postern::checkpoint
