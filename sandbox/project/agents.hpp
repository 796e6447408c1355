// The agents that `init --agent` names.
#pragma once

#include "sandbox/project/draft.hpp"

namespace postern {

// As in "claude, codex or gemini".
std::string agent_names();
// In any letter case. Throws std::runtime_error.
const Recipe& agent_named(std::string_view name);
// Null if none is.
const Recipe* first_installed_agent();

// Whether it is set in this process, and not empty.
bool has_variable(const std::string& name);

// With `is_in_image`, it need not be installed here.
void add_agent(const Recipe& recipe, bool is_in_image, Draft& draft);

}  // namespace postern
