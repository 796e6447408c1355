// Makes a text say other values by the smallest edits, so that its comments, order, style and line
// ends stay. An alias is written out only where its anchor no longer says what it should.
#pragma once

#include <span>
#include <string>

#include "sandbox/kubernetes/manifest_tree.hpp"

namespace postern::kubernetes {

// `wanted` has a value for each of the tree's documents. Parse the result before relying on it.
std::string with_values(std::string_view text, const ManifestTree& tree,
                        std::span<const Json> wanted);

}  // namespace postern::kubernetes
