#include "filters/http/negotiation.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace postern {
namespace {

constexpr auto compressed_suffixes = std::to_array<std::string_view>(
    {".gz", ".tgz", ".gzip", ".svgz", ".br", ".zst", ".tzst", ".zz"});
// The origin keeps the coded bytes, and clients compare them with its checksum.
constexpr auto marks_of_stored_bytes =
    std::to_array<std::string_view>({"content-md5", "digest", "content-digest", "repr-digest",
                                     "x-goog-hash", "x-checksum-sha256", "docker-content-digest"});

bool has_zero_weight(std::string_view item) {
  const auto [name, weight] = cut(cut(item, ';').second, '=');
  return iequals(trim(name), "q") && trim(weight).find_first_not_of("0.") == std::string_view::npos;
}

// RFC 9110, section 12.5.3.
bool accepts(const Headers& headers, Coding coding) {
  bool accepts_any = false;
  for (const auto [name, value] : headers) {
    if (!iequals(name, "accept-encoding")) continue;
    for (const std::string_view item : split(value, ',')) {
      if (coding_named(without_parameters(item)) == coding) return !has_zero_weight(item);
      if (without_parameters(item) == "*") accepts_any = !has_zero_weight(item);
    }
  }
  return accepts_any;
}

bool is_text(std::string_view content_type) {
  const std::string type = lowercase(without_parameters(content_type));
  return type.empty() || type.starts_with("text/") || contains(type, "json") ||
         type.ends_with("xml") || type.ends_with("yaml") || type.ends_with("javascript") ||
         type == "application/x-www-form-urlencoded";
}

bool is_download(const Request& request, const Headers& response) {
  const std::string path = lowercase(cut(request.target, '?').first);
  return std::ranges::any_of(compressed_suffixes, [&](auto end) { return path.ends_with(end); }) ||
         std::ranges::any_of(marks_of_stored_bytes,
                             [&](auto name) { return response.has(name); }) ||
         iequals(without_parameters(response.get("content-disposition").value_or("")),
                 "attachment") ||
         !is_text(response.get("content-type").value_or(""));
}

}  // namespace

bool client_would_decode(const Request& request, const Response& response, Coding coding) {
  if (response.status == 206 || !accepts(request.headers, coding)) return false;
  return response.status / 100 != 2 || !is_download(request, response.headers);
}

}  // namespace postern
