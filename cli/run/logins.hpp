// What a recipe can say of the stored logins, so that a new home starts logged in.
#pragma once

#include "config/settings.hpp"
#include "sandbox/project/variables.hpp"

namespace postern {

// docs/reference/logins.md lists them. None holds a secret.
Variables login_variables(const Settings& settings);

// A sentence for each login that has been stored since those variables were taken. The user must
// know of one that the agent made unasked.
std::vector<std::string> new_logins(const Settings& settings, const Variables& before);

}  // namespace postern
