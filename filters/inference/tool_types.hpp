// Which tools, options and models have the provider act, and their names in `allow_tools`.
#pragma once

#include <string>
#include <string_view>

#include "base/json/json.hpp"

namespace postern::inference {

// "web_search" of "web_search_20250305". The same text if it has no date.
std::string_view without_date(std::string_view type);

// Whether the agent itself runs a tool that is declared with this type. An unknown type is not.
bool is_run_by_client(std::string_view type, json::Value tool);

// The tool that a top-level member of a body turns on, or nothing.
std::string_view tool_of_option(json::Member option);

// The tool that a model uses without being given it, or nothing.
std::string_view tool_of_model(std::string_view model);

}  // namespace postern::inference
