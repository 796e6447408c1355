// Requests and responses in either version. Each that is accepted is sent on in both, and read
// again.
#include <algorithm>
#include <charconv>
#include <map>

#include <fmt/core.h>

#include "base/text.hpp"
#include "policy/authority.hpp"
#include "test/fuzz/codecs.hpp"

namespace postern::fuzz {
namespace {

// Without what the versions spell differently: letter case, and how cookies are grouped.
std::string meaning_of(const Headers& headers) {
  std::map<std::string, std::string> by_name;
  for (const auto [name, value] : headers) {
    if (iequals(name, "expect") || iequals(name, "te")) continue;  // These speak to the next hop.
    const bool is_cookie = iequals(name, "cookie");
    for (const auto part : is_cookie ? split(value, ';') : std::vector{value}) {
      if (!is_cookie || !trim(part).empty())
        by_name[lowercase(name)].append(trim(part)).append("\n");
    }
  }
  std::string text;
  for (const auto& [name, values] : by_name) text += fmt::format("{}: {}", name, values);
  return text;
}

std::string start_of(const Request& head) {
  return fmt::format("{} {} {} {}", head.method, head.target, head.authority, head.protocols);
}
std::string start_of(const Response& head) { return std::to_string(head.status); }

template <class Head>
std::string meaning_of(const Whole<Head>& whole) {
  return fmt::format("{}\n{}\n{}\n{}", start_of(whole.head), meaning_of(whole.head.headers),
                     whole.body, meaning_of(whole.trailers));
}

std::string meaning_of(const std::vector<Whole<Request>>& requests) {
  std::string text;
  for (const auto& request : requests) text += meaning_of(request);
  return text;
}

std::string_view take_line(std::string_view& bytes) {
  require(contains(bytes, "\r\n"), "a line ends");
  const auto [line, rest] = cut_at(bytes, "\r\n");
  require(std::ranges::none_of(line, [](char c) { return is_control(c) && c != '\t'; }),
          "a line holds no control character");
  bytes = rest;
  return line;
}

Headers take_fields(std::string_view& bytes) {
  Headers fields;
  for (auto line = take_line(bytes); !line.empty(); line = take_line(bytes)) {
    require(is_token(cut(line, ':').first), "a field's name is a token");
    fields.add(cut(line, ':').first, trim(cut(line, ':').second));
  }
  return fields;
}

std::string_view take_bytes(std::string_view& bytes, std::string_view count, int base) {
  std::size_t size = 0;
  require(
      !count.empty() && std::from_chars(count.begin(), count.end(), size, base).ptr == count.end(),
      "a length is a plain number");
  require(size <= bytes.size(), "every byte that was announced is sent");
  return std::exchange(bytes, bytes.substr(size)).substr(0, size);
}

// RFC 9112 with none of its allowances, so that every parser agrees with it. `bytes` is what
// follows the first line.
template <class Head>
void check_strictly(std::string_view bytes, const Whole<Head>& meant, bool may_have_body) {
  Headers fields = take_fields(bytes);
  require(fields.count("content-length") + fields.count("transfer-encoding") <= 1,
          "the body is framed in one way");
  require(fields.count("host") <= 1, "one host is named");
  std::string body;
  if (may_have_body && fields.get("transfer-encoding") == "chunked") {
    for (auto size = take_line(bytes); size != "0"; size = take_line(bytes)) {
      body += take_bytes(bytes, size, 16);
      require(take_line(bytes).empty(), "a chunk ends where its size says");
    }
    take_fields(bytes);
  } else if (may_have_body) {
    body = take_bytes(bytes, fields.get("content-length").value_or("0"), 10);
  }
  require_equal(body, meant.body, "a strict parser reads the same body");
  require_equal(bytes, "", "nothing follows that could pass for another message");
}

// HTTP/1 has no place for trailers after a body of known length.
template <class Head>
Whole<Head> as_carried_by(Version version, Whole<Head> whole) {
  const bool is_chunked = !whole.head.content_length || whole.head.headers.has("trailer");
  if (version == Version::http1 && !is_chunked) whole.trailers = {};
  return whole;
}

void check_request(const Whole<Request>& request) {
  const Request& head = request.head;
  // The first filter refuses these, and the `targets` target holds it to that.
  const auto breaks_the_line = [](char c) { return is_control(c) || c == ' '; };
  if (!is_token(head.method) || head.method == "CONNECT" || !head.target.starts_with('/') ||
      std::ranges::any_of(head.target, breaks_the_line) || !Authority::parse(head.authority, 80)) {
    return;
  }
  for (const Version version : {Version::http1, Version::http2}) {
    if (version == Version::http2 && head.is_upgrade) continue;
    const std::string bytes = write_request(version, request);
    if (std::string_view rest = bytes; version == Version::http1) {
      require_equal(take_line(rest), fmt::format("{} {} HTTP/1.1", head.method, head.target),
                    "the request line is the one that was judged");
      check_strictly(rest, request, true);
    }
    require_equal(meaning_of(read_requests(version, bytes, Split::whole, Author::postern)),
                  meaning_of(as_carried_by(version, request)),
                  "what is forwarded is what was judged");
  }
}

void check_response(const Whole<Response>& response) {
  const int status = response.head.status;
  for (const Version version : {Version::http1, Version::http2}) {
    const std::string bytes = write_response(version, response);
    const bool may_have_body = status != 204 && status != 304;
    if (std::string_view rest = bytes; version == Version::http1) {
      require(take_line(rest).starts_with(fmt::format("HTTP/1.1 {} ", status)), "the status stays");
      check_strictly(rest, response, may_have_body);
    }
    auto expected = as_carried_by(version, response);
    if (version == Version::http1 && !may_have_body) expected.trailers = {};
    const auto again = read_response(version, bytes, Split::whole, Author::postern);
    require_equal(again ? meaning_of(*again) : "(refused)", meaning_of(expected),
                  "the client gets what the origin sent");
  }
}

// A connection's requests, or a response.
const FuzzTarget http1("http1", [](std::string_view input) {
  if (input.starts_with("HTTP/")) {
    const auto response = read_response(Version::http1, input, Split::whole, Author::peer);
    const auto again = read_response(Version::http1, input, Split::anywhere, Author::peer);
    require_equal(response ? meaning_of(*response) : "", again ? meaning_of(*again) : "",
                  "the split changes nothing");
    if (response) check_response(*response);
    return;
  }
  const auto requests = read_requests(Version::http1, input, Split::whole, Author::peer);
  require_equal(meaning_of(read_requests(Version::http1, input, Split::anywhere, Author::peer)),
                meaning_of(requests), "the split changes nothing");
  for (const auto& request : requests) check_request(request);
});

// RFC 7541, section 6.2.2, from a "name value" between each two "&".
std::string block_of(std::string_view fields) {
  std::string block;
  for (const auto field : split(fields, '&')) {
    block += '\0';
    for (const auto text : {cut(field, ' ').first, cut(field, ' ').second})
      block.append(big_endian(std::min<std::size_t>(text.size(), 126), 1))
          .append(text.substr(0, 126));
  }
  return block;
}

// Lengths would seldom survive a mutation. So each "|" starts a frame: a byte each for its type,
// its flags and its stream, then its payload. After a "&", that is a block of fields.
std::string frames_of(std::string_view script) {
  std::string frames;
  for (auto rest : split(script, '|')) {
    const std::string type_and_flags = big_endian(take_number(rest, 2), 2);
    const std::string stream = big_endian(take_number(rest, 1), 4);
    const std::string payload =
        rest.starts_with('&') ? block_of(rest.substr(1)) : std::string(rest);
    frames += big_endian(payload.size(), 3) + type_and_flags + stream + payload;
  }
  return frames;
}

// A client's frames, or after "<" an origin's. A reset takes with it what arrived in the same read,
// so the two splits are checked each by itself.
const FuzzTarget http2("http2", [](std::string_view input) {
  const Split split = input.size() % 2 == 0 ? Split::whole : Split::anywhere;
  if (input.starts_with('<')) {
    const std::string bytes = frames_of(input.substr(1));
    if (const auto response = read_response(Version::http2, bytes, split, Author::peer))
      check_response(*response);
    return;
  }
  const std::string bytes = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frames_of(input);
  for (const auto& request : read_requests(Version::http2, bytes, split, Author::peer))
    check_request(request);
});

}  // namespace
}  // namespace postern::fuzz
