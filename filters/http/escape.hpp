// The ways in which a secret is written into other text, and read out of it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace postern {

// RFC 3986, section 3.3, but for `;`, at which some servers end a segment.
constexpr std::string_view plain_in_segment = "!$&'()*+,=:@";

// Leaves RFC 3986's unreserved characters, and those in `kept`.
std::string percent_encode(std::string_view text, std::string_view kept = {});
// Leaves a bad escape as it is, as most servers do.
std::string percent_decode_leniently(std::string_view text);
// What stands between the quotes of a JSON string.
std::string json_escape(std::string_view text);

}  // namespace postern
