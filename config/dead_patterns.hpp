// Patterns that no request can match. Each function says why, or nothing if the pattern can.
#pragma once

#include <optional>
#include <string>

#include "policy/glob.hpp"

namespace postern {

using WhyDead = std::optional<std::string>;

// With `ignores_case`, the glob comes from fold_case.
WhyDead why_no_path(const Glob& glob, bool ignores_case);
WhyDead why_no_graphql_name(const Glob& glob);
// Under mcp.strict_tool_names.
WhyDead why_no_tool(const Glob& glob);
WhyDead why_no_prompt(const Glob& glob);
WhyDead why_no_uri(const Glob& glob);
WhyDead why_no_rpc_method(const Glob& glob);

}  // namespace postern
