#pragma once

#include "sandbox/project/checkpoint/blob_store.hpp"
#include "sandbox/project/checkpoint/listing.hpp"

namespace postern::checkpoint {

// Lists the scope, and copies what is new into the store. Throws std::runtime_error.
Checkpoint capture(const CaptureRequest& request, const BlobStore& store);

}  // namespace postern::checkpoint
