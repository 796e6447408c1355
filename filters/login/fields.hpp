// The body of a request to a token endpoint, or of its reply: a JSON object, or a form.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <boost/json/value.hpp>

namespace postern::login {

constexpr std::size_t max_body_bytes = std::size_t{256} << 10;

struct Fields {
  boost::json::object values;  // Of a repeated name, the last.
  bool is_json = true;

  // It goes by the text, since servers and clients mislabel both kinds.
  static std::optional<Fields> parse(std::string_view text);

  // Empty for what is absent, or is no string.
  std::string_view text_of(std::string_view name) const;
  std::string_view content_type() const;
  std::string serialize() const;
};

}  // namespace postern::login
