// InjectionSettings into the text of manifests.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "config/diagnostics.hpp"
#include "sandbox/kubernetes/sidecar.hpp"

namespace postern::kubernetes {

constexpr std::size_t max_manifest_bytes = std::size_t{32} << 20;

// The text with every pod confined, and all else as it was. Nothing after an error, which is any
// pod that cannot be confined. `name` is what diagnostics call the text.
std::optional<std::string> inject_into_manifests(std::string_view text, const std::string& name,
                                                 const InjectionSettings& injection,
                                                 Diagnostics& diagnostics);

}  // namespace postern::kubernetes
