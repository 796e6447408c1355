#include "filters/masking/forms.hpp"

#include <algorithm>

#include <boost/algorithm/hex.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/http/escape.hpp"

namespace postern {
namespace {

using boost::algorithm::replace_all_copy;

// Fewer characters of base64 would turn up in any large download by chance.
constexpr std::size_t least_base64_length = 8;

// The characters that depend on the secret alone, when `offset` bytes come before it.
std::string base64_core(std::string_view secret, std::size_t offset) {
  const std::string text = base64(std::string(offset, '\0').append(secret));
  const std::size_t first = (offset * 8 + 5) / 6;
  const std::size_t end = (offset + secret.size()) * 8 / 6;
  return text.substr(first, end - first);
}

std::string with_lower_case_escapes(std::string text) {
  for (auto at = text.find('%'); at != std::string::npos; at = text.find('%', at + 1))
    text.replace(at + 1, 2, lowercase(text.substr(at + 1, 2)));
  return text;
}

// Writes each of the `special` characters by `format`, which gets its code.
std::string with_codes(std::string_view text, std::string_view special, std::string_view format) {
  std::string coded;
  for (const char c : text) {
    coded += contains(special, {&c, 1}) ? fmt::format(fmt::runtime(format), static_cast<int>(c))
                                        : std::string(1, c);
  }
  return coded;
}

// The zeros between the letters, which both byte orders have.
std::string in_utf16(std::string_view secret) {
  std::string text;
  for (const char c : secret) text.append({c, '\0'});
  text.pop_back();
  return text;
}

// As the usual encoders of JSON and HTML write it.
void add_escaped_forms(std::string_view secret, std::vector<std::string>& forms) {
  const std::string json = json_escape(secret);
  forms.push_back(with_codes(json, "<>&", "\\u{:04x}"));     // Go and Rails.
  forms.push_back(with_codes(json, "<>&='", "\\u{:04x}"));   // Gson.
  forms.push_back(with_codes(json, "<>&+'`", "\\u{:04X}"));  // .NET.
  std::string html(secret);
  for (const auto& [plain, entity] :
       {std::pair("&", "&amp;"), std::pair("<", "&lt;"), std::pair(">", "&gt;")})
    boost::algorithm::replace_all(html, plain, entity);
  forms.push_back(with_codes(html, "\"'", "&#{};"));   // Jinja.
  forms.push_back(with_codes(html, "\"'+", "&#{};"));  // Go.
  boost::algorithm::replace_all(html, "\"", "&quot;");
  forms.push_back(with_codes(html, "'", "&#x{:X};"));    // Python and React.
  forms.push_back(with_codes(html, "'+", "&#x{:X};"));   // .NET.
  forms.push_back(with_codes(html, "'=`", "&#x{:X};"));  // Handlebars.
}

std::vector<std::string> forms_of(std::string_view secret) {
  const std::string encoded = percent_encode(secret);
  const std::string escaped = json_escape(secret);
  std::vector<std::string> forms{std::string(secret),
                                 encoded,
                                 with_lower_case_escapes(encoded),
                                 replace_all_copy(encoded, "%20", "+"),
                                 percent_encode(encoded),
                                 percent_encode(secret, "/"),
                                 percent_encode(secret, plain_in_segment),
                                 escaped,
                                 replace_all_copy(escaped, "/", "\\/")};
  add_escaped_forms(secret, forms);
  if (secret.size() >= least_base64_length) {
    forms.push_back(boost::algorithm::hex(std::string(secret)));
    forms.push_back(lowercase(forms.back()));
    forms.push_back(in_utf16(secret));
  }
  for (std::size_t offset = 0; offset < 3; ++offset) {
    const std::string core = base64_core(secret, offset);
    if (core.size() < least_base64_length) continue;
    forms.push_back(core);
    forms.push_back(percent_encode(core));
    forms.push_back(replace_all_copy(replace_all_copy(core, "+", "-"), "/", "_"));
  }
  return forms;
}

}  // namespace

std::shared_ptr<const SecretPatterns> patterns_of(std::span<const Secret> secrets) {
  std::vector<Secret> patterns;
  for (const Secret& secret : secrets) {
    if (secret.empty()) continue;
    for (std::string& form : forms_of(secret.reveal())) {
      Secret needle(std::move(form));
      if (std::ranges::find(patterns, needle) == patterns.end())
        patterns.push_back(std::move(needle));
    }
  }
  return std::make_shared<const SecretPatterns>(std::move(patterns));
}

}  // namespace postern
