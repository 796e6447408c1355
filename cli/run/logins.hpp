// What a recipe can say of the stored logins, so that a new home starts logged in.
#pragma once

#include "config/settings.hpp"
#include "sandbox/project/variables.hpp"

namespace postern {

// docs/logins.md lists them. None holds a secret.
Variables login_variables(const Settings& settings);

}  // namespace postern
