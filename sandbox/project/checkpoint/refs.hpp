// A repository's refs, read from the files in a checkpoint.
#pragma once

#include <map>

#include "sandbox/project/checkpoint/blob_store.hpp"
#include "sandbox/project/checkpoint/checkpoint.hpp"

namespace postern::checkpoint {

// From a name such as refs/heads/main to an object id, or to "ref: NAME".
using Refs = std::map<std::string, std::string>;

// Empty for anything but a file of a size that git would write there.
std::string text_of(const Entry* entry, BlobStore& store);
std::string first_line_of(const Entry* entry, BlobStore& store);

// Loose and packed alike.
Refs read_refs(const Checkpoint& checkpoint, const Scope& scope, BlobStore& store);
std::string value_of(const Refs& refs, const std::string& name);

// The text of a packed-refs file, without these refs.
std::string without_refs(std::string_view packed, const std::set<std::string>& names);

}  // namespace postern::checkpoint
