// An agent's settings in JSON or TOML, read as a tree of JSON values.
#pragma once

#include <string>
#include <string_view>

#include "config/recipe.hpp"

namespace boost::json {
class object;
}

namespace postern {

// JSON may have comments and trailing commas. Blank text is an empty object. Throws
// std::runtime_error, which never quotes the text.
boost::json::object parse_settings(std::string_view text, HomeFile::Format format);
std::string write_settings(const boost::json::object& settings, HomeFile::Format format);

// Objects are merged key by key. Any other value of `over` replaces what was there.
void overlay(boost::json::object& settings, const boost::json::object& over);
// Takes out the values that are still as `earlier` has them.
void subtract(boost::json::object& settings, const boost::json::object& earlier);

}  // namespace postern
