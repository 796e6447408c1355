// Kubernetes objects as JSON values, in which any member may be missing or null.
#pragma once

#include <string_view>

namespace boost::json {
class array;
class object;
class value;
}  // namespace boost::json

namespace postern::kubernetes {

using Json = boost::json::value;

// Keys are separated by dots. What is missing, or has another type, reads as null or empty.
const Json& at(const Json& root, std::string_view keys);
std::string_view text_at(const Json& root, std::string_view keys);
const boost::json::array& items_at(const Json& root, std::string_view keys);

// These make what is missing or null. They throw std::runtime_error where there is another type.
boost::json::object& make_object(Json& root, std::string_view keys);
boost::json::array& make_list(Json& root, std::string_view key);

}  // namespace postern::kubernetes
