// A credential's `from`.
#pragma once

#include "config/credential.hpp"
#include "config/field.hpp"

namespace postern {

SecretSource read_secret_source(const Field& field);
// Only `env`, `file` or `command`.
PlainSource read_plain_source(const Field& field);

}  // namespace postern
