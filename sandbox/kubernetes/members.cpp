#include "sandbox/kubernetes/members.hpp"

#include <stdexcept>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/text.hpp"

namespace postern::kubernetes {
namespace {

// operator[] may move the other members even if this one exists.
Json& member_in(Json& owner, std::string_view key) {
  Json* found = owner.as_object().if_contains(key);
  return found != nullptr ? *found : owner.as_object()[key];
}

}  // namespace

const Json& at(const Json& root, std::string_view keys) {
  static const Json null;
  const Json* found = &root;
  for (const auto key : split(keys, '.')) {
    found = found->is_object() ? found->get_object().if_contains(key) : nullptr;
    if (found == nullptr) return null;
  }
  return *found;
}

std::string_view text_at(const Json& root, std::string_view keys) {
  const auto* text = at(root, keys).if_string();
  return text == nullptr ? std::string_view() : std::string_view(*text);
}

const boost::json::array& items_at(const Json& root, std::string_view keys) {
  static const boost::json::array none;
  const auto* items = at(root, keys).if_array();
  return items == nullptr ? none : *items;
}

boost::json::object& make_object(Json& root, std::string_view keys) {
  Json* found = &root;
  for (const auto key : split(keys, '.')) {
    found = &member_in(*found, key);
    if (found->is_null()) found->emplace_object();
    if (!found->is_object()) throw std::runtime_error(fmt::format("{} must be a mapping", key));
  }
  return found->get_object();
}

boost::json::array& make_list(Json& root, std::string_view key) {
  Json& found = member_in(root, key);
  if (found.is_null()) found.emplace_array();
  if (!found.is_array()) throw std::runtime_error(fmt::format("{} must be a list", key));
  return found.get_array();
}

}  // namespace postern::kubernetes
