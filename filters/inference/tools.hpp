// What a call would have the provider do besides answering: a way out that no network rule sees.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/json/json.hpp"
#include "config/inference.hpp"
#include "filters/inference/edits.hpp"

namespace postern::inference {

struct ToolVerdict {
  std::optional<Refusal> refusal;
  // Under `other_tools: remove`: the tools' names, and the edits that take them out.
  std::set<std::string> removed;
  Edits removals;
  std::set<std::string> other_models;  // Those that allowed advisors and fallbacks name.
};

// Where a key is repeated or spelled in another case, every reading counts.
ToolVerdict judge_tools(json::Value body, ModelApi api, const ToolRules& rules);

// For any built-in tool, whoever runs it.
std::optional<Refusal> check_denied(std::string_view tool, const ToolRules& rules);

bool is_in_allow_tools(std::string_view tool, const ToolRules& rules);

// For a tool that the provider runs, by its name in `allow_tools`. `cause` says what asks for it.
std::optional<Refusal> judge_tool(std::string_view tool, std::string_view cause,
                                  const ToolRules& rules);

}  // namespace postern::inference
