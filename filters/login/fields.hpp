// The body of a request to a token endpoint, or of its reply: a JSON object, or a form.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace boost::json {
class object;
}

namespace postern::login {

constexpr std::size_t max_body_bytes = std::size_t{256} << 10;

// A template only so that no header needs <boost/json/value.hpp>. Whoever uses one includes it.
template <class Object>
struct BasicFields {
  Object values;  // Of a repeated name, the last.
  bool is_json = true;

  // It goes by the text, since servers and clients mislabel both kinds.
  static std::optional<BasicFields> parse(std::string_view text);

  // Empty for what is absent, or is no string.
  std::string_view text_of(std::string_view name) const;
  std::string_view content_type() const;
  std::string serialize() const;
};
using Fields = BasicFields<boost::json::object>;

}  // namespace postern::login
