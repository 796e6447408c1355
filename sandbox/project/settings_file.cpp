#include "sandbox/project/settings_file.hpp"

#include <sstream>
#include <stdexcept>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <toml++/toml.h>

#include "base/text.hpp"

namespace postern {
namespace {

namespace json = boost::json;

constexpr std::size_t max_depth = 64;

// JSON has no dates or times, so those are kept as text.
json::value from_toml(const toml::node& node, std::size_t depth) {
  if (depth > max_depth) throw std::runtime_error("it is nested too deeply");
  return node.visit([&](const auto& one) -> json::value {
    using Type = decltype(one);
    if constexpr (toml::is_table<Type>) {
      json::object members;
      for (const auto& [key, value] : one) members[key.str()] = from_toml(value, depth + 1);
      return members;
    } else if constexpr (toml::is_array<Type>) {
      json::array items;
      for (const auto& item : one) items.push_back(from_toml(item, depth + 1));
      return items;
    } else if constexpr (toml::is_number<Type> || toml::is_boolean<Type> || toml::is_string<Type>) {
      return json::value(one.get());
    } else {
      return json::value((std::ostringstream() << one).str());
    }
  });
}

toml::table to_toml(const json::object& object);

void append(toml::array& items, const json::value& value) {
  if (value.is_object()) items.push_back(to_toml(value.get_object()));
  if (value.is_string()) items.push_back(std::string(value.get_string()));
  if (value.is_bool()) items.push_back(value.get_bool());
  if (value.is_int64()) items.push_back(value.get_int64());
  if (value.is_double()) items.push_back(value.get_double());
  if (!value.is_array()) return;
  toml::array inner;
  for (const auto& item : value.get_array()) append(inner, item);
  items.push_back(std::move(inner));
}

toml::table to_toml(const json::object& object) {
  toml::table table;
  for (const auto& member : object) {
    toml::array holder;
    append(holder, member.value());
    for (auto& value : holder) table.insert(std::string(member.key()), std::move(value));
  }
  return table;
}

}  // namespace

json::object parse_settings(std::string_view text, HomeFile::Format format) {
  text = without_byte_order_mark(text);
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) return {};
  if (format == HomeFile::Format::toml) {
    // The parser recurses for each part of a dotted key.
    for (const auto line : split(text, '\n')) {
      if (std::ranges::count(line, '.') > 1000) throw std::runtime_error("it is nested too deeply");
    }
    try {
      return from_toml(toml::parse(text), 0).as_object();
    } catch (const toml::parse_error& error) {
      throw std::runtime_error("line " + std::to_string(error.source().begin.line) +
                               " is not TOML");
    }
  }
  json::parse_options options;
  options.max_depth = max_depth;
  options.allow_comments = options.allow_trailing_commas = true;
  json::error_code error;
  auto value = json::parse(text, error, {}, options);
  if (!value.is_object()) throw std::runtime_error("it is not a JSON object");
  return std::move(value.get_object());
}

std::string write_settings(const json::object& settings, HomeFile::Format format) {
  if (format != HomeFile::Format::toml) return json::serialize(settings) + "\n";
  return (std::ostringstream() << to_toml(settings) << "\n").str();
}

void overlay(json::object& settings, const json::object& over) {
  for (const auto& member : over) {
    json::value& value = settings[member.key()];
    if (value.is_object() && member.value().is_object()) {
      overlay(value.get_object(), member.value().get_object());
    } else {
      value = member.value();
    }
  }
}

void subtract(json::object& settings, const json::object& earlier) {
  for (const auto& member : earlier) {
    json::value* value = settings.if_contains(member.key());
    if (value == nullptr) continue;
    if (*value == member.value()) {
      settings.erase(member.key());
    } else if (value->is_object() && member.value().is_object()) {
      subtract(value->get_object(), member.value().get_object());
    }
  }
}

}  // namespace postern
