#include "filters/login/fields.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "base/text.hpp"
#include "filters/http/escape.hpp"
#include "policy/query.hpp"

namespace postern::login {

namespace json = boost::json;

template <class Object>
std::optional<BasicFields<Object>> BasicFields<Object>::parse(std::string_view text) {
  text = without_byte_order_mark(text);
  constexpr std::string_view blank = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blank), text.size()));
  text = text.substr(0, text.find_last_not_of(blank) + 1);
  if (text.starts_with('{')) {
    boost::system::error_code error;
    json::value value = json::parse(text, error);
    if (error) return std::nullopt;
    return Fields{std::move(value.as_object())};
  }
  if (!contains(text, "=") || std::ranges::any_of(text, is_control)) return std::nullopt;
  Fields form{.is_json = false};
  for (const auto& [name, value] : parse_query(text)) {
    if (!value.is_readable || !is_alnum_or(name, "_-.[]")) return std::nullopt;
    form.values[name] = std::string_view(value);
  }
  return form;
}

template <class Object>
std::string_view BasicFields<Object>::text_of(std::string_view name) const {
  const json::value* value = values.if_contains(name);
  return value != nullptr && value->is_string() ? std::string_view(value->get_string()) : "";
}

template <class Object>
std::string_view BasicFields<Object>::content_type() const {
  return is_json ? "application/json" : "application/x-www-form-urlencoded";
}

template <class Object>
std::string BasicFields<Object>::serialize() const {
  if (is_json) return json::serialize(values);
  std::vector<std::string> pairs;
  for (const auto& member : values)
    pairs.push_back(percent_encode(member.key()) + "=" + percent_encode(text_of(member.key())));
  return join(pairs, "&");
}

template struct BasicFields<json::object>;

}  // namespace postern::login
