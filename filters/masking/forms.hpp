// The forms in which an origin is likely to echo a secret.
#pragma once

#include <memory>
#include <span>

#include "filters/masking/secret_patterns.hpp"

namespace postern {

// Each secret as it is, percent-encoded, escaped for JSON and HTML, in hex and UTF-16, and at any
// offset in base64. Empty secrets are skipped, and one must not be.
std::shared_ptr<const SecretPatterns> patterns_of(std::span<const Secret> secrets);

}  // namespace postern
