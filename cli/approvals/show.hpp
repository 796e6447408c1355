// Questions and grants on a terminal.
#pragma once

#include <string>

#include "proxy/approvals/view.hpp"

namespace postern {

// A line that starts with the id, and indented ones below it. `with_owner` adds whose it is.
std::string show(const approvals::Listed& listed, bool with_owner);

}  // namespace postern
