// Small helpers for building the API's answers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json/write.hpp"
#include "console/sources/inventory.hpp"

namespace postern::console {

boost::json::value json_list(const std::vector<std::string>& items);
// An empty one if the text is no JSON object.
boost::json::object json_object_in(std::string_view text);
// {id, group, place, server, running}
boost::json::object json_instance(const Instance& instance);

}  // namespace postern::console
