// Whose questions a command is about.
#pragma once

#include "cli/command.hpp"
#include "proxy/approvals/client.hpp"

namespace postern {

// After a command's own.
std::vector<Option> with_selector_options(std::vector<Option> options);

// In a project's folder, that project. Elsewhere, all that use the state folder.
approvals::Selector selector_of(const Arguments& arguments);

}  // namespace postern
