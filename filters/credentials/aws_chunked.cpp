#include "filters/credentials/aws_chunked.hpp"

#include <algorithm>
#include <charconv>
#include <tuple>

#include "base/text.hpp"

namespace postern::sigv4 {
namespace {

constexpr std::size_t max_checksums = 8;
constexpr std::size_t max_trailer_bytes = 256;

std::optional<std::size_t> take_chunk_size(std::string_view& body) {
  const auto line_end = body.find("\r\n");
  if (line_end == std::string_view::npos) return std::nullopt;
  const std::string_view digits = cut(body.substr(0, line_end), ';').first;
  std::size_t size = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), size, 16);
  body.remove_prefix(line_end + 2);
  if (error != std::errc() || end != digits.end() || size > body.size()) return std::nullopt;
  return size;
}

}  // namespace

std::optional<Unchunked> unchunk(std::string_view body) {
  Unchunked result;
  while (true) {
    const auto size = take_chunk_size(body);
    if (!size) return std::nullopt;
    if (*size == 0) break;
    if (!body.substr(*size).starts_with("\r\n")) return std::nullopt;
    result.payload += body.substr(0, *size);
    body.remove_prefix(*size + 2);
  }
  for (std::string_view line; !body.empty();) {
    std::tie(line, body) = cut(body, '\n');
    if (line.ends_with('\r')) line.remove_suffix(1);
    const auto [name, value] = cut(line, ':');
    // No other may become a header, which the rules have not seen.
    if (!lowercase(name).starts_with("x-amz-checksum-")) continue;
    if (!is_token(name) || !is_field_value(value) || line.size() > max_trailer_bytes ||
        result.checksums.size() == max_checksums) {
      return std::nullopt;
    }
    result.checksums.add(name, trim(value));
  }
  return result;
}

bool is_as_declared(const Unchunked& plain, const Headers& headers) {
  const auto length = headers.get("x-amz-decoded-content-length");
  if (length && parse_unsigned(*length) != plain.payload.size()) return false;
  const auto trailers = split(headers.get("x-amz-trailer").value_or(""), ',');
  return std::ranges::all_of(trailers, [&](std::string_view name) {
    return trim(name).empty() || plain.checksums.has(trim(name));
  });
}

void describe_unchunked(Request& head, const Headers& checksums) {
  std::vector<std::string> codings;
  for (const auto [name, value] : head.headers) {
    if (!iequals(name, "content-encoding")) continue;
    for (const std::string_view coding : split(value, ',')) {
      if (!iequals(trim(coding), "aws-chunked")) codings.emplace_back(trim(coding));
    }
  }
  for (const auto* name : {"content-encoding", "x-amz-decoded-content-length", "x-amz-trailer"})
    head.headers.remove(name);
  if (!codings.empty()) head.headers.add("Content-Encoding", join(codings, ","));
  for (const auto [name, value] : checksums) head.headers.set(name, value);
}

}  // namespace postern::sigv4
