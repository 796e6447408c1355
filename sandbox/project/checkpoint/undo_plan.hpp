// Decides what the files should be after an undo.
#pragma once

#include "sandbox/project/checkpoint/blob_store.hpp"
#include "sandbox/project/checkpoint/checkpoint.hpp"

namespace postern::checkpoint {

struct UndoRequest {
  const Scope& scope;
  const Checkpoint& before;  // The run's start, which is the aim.
  const Checkpoint& after;   // Its end.
  const Checkpoint& current;
};

struct UndoPlan {
  Checkpoint wanted;
  std::vector<std::string> notes;  // What stays as it is, and why. Not yet printable.
};

// It differs from `before` in three ways: what was not kept stays, no object is deleted, and what
// belongs to another worktree stays.
UndoPlan plan_undo(const UndoRequest& request, BlobStore& store);

}  // namespace postern::checkpoint
