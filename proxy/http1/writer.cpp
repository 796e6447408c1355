#include "proxy/http1/writer.hpp"

#include <ostream>

#include <boost/beast/http/status.hpp>
#include <fmt/core.h>

#include "base/text.hpp"

namespace postern {
namespace {

constexpr std::size_t usual_head_bytes = 512;

template <class... Parts>
void append(std::string& out, const Parts&... parts) {
  (out.append(parts), ...);
}

void append_fields(std::string& out, const Headers& headers) {
  for (const auto [name, value] : headers) append(out, name, ": ", value, "\r\n");
}

void append_framing(std::string& out, const Head& head, Framing framing) {
  if (head.is_upgrade) append(out, "Connection: Upgrade\r\nUpgrade: ", head.protocols, "\r\n");
  if (framing == Framing::chunked) {
    out += "Transfer-Encoding: chunked\r\n";
  } else if (head.content_length) {
    append(out, "Content-Length: ", std::to_string(*head.content_length), "\r\n");
  }
}

// RFC 9110, section 8.6. HTTP/2 clients leave the length out, and some origins answer that with
// 411.
bool expects_content(std::string_view method) {
  return method == "POST" || method == "PUT" || method == "PATCH";
}

}  // namespace

Framing framing_of(const Head& head) {
  if (!head.has_body) return Framing::none;
  return head.content_length && !head.headers.has("trailer") ? Framing::length : Framing::chunked;
}

bool must_be_last(const Request& request) {
  return request.has_body && list_has("GET, HEAD, DELETE, OPTIONS, TRACE", request.method);
}

std::string write_request_head(const Request& request, Framing framing) {
  std::string out;
  out.reserve(usual_head_bytes);
  append(out, request.method, " ", request.target, " HTTP/1.1\r\nHost: ", request.authority,
         "\r\n");
  append_fields(out, request.headers);
  // RFC 9110, section 10.1.4.
  if (request.headers.has("te")) out += "Connection: TE\r\n";
  if (must_be_last(request) && !request.is_upgrade) out += "Connection: close\r\n";
  append_framing(out, request, framing);
  if (framing == Framing::none && !request.content_length && expects_content(request.method))
    out += "Content-Length: 0\r\n";
  out += "\r\n";
  return out;
}

std::string write_response_head(const Response& response, Framing framing,
                                std::string_view connection) {
  namespace http = boost::beast::http;
  std::string_view reason_phrase = response.reason_phrase;
  if (reason_phrase.empty()) {
    const auto known = http::int_to_status(response.status);
    reason_phrase =
        known == http::status::unknown ? "Status" : std::string_view(http::obsolete_reason(known));
  }
  std::string out;
  out.reserve(usual_head_bytes);
  append(out, "HTTP/1.1 ", std::to_string(response.status), " ", reason_phrase, "\r\n");
  append_fields(out, response.headers);
  append_framing(out, response, framing);
  if (!connection.empty()) append(out, "Connection: ", connection, "\r\n");
  out += "\r\n";
  return out;
}

std::string write_chunk_start(std::size_t size) { return fmt::format("{:x}\r\n", size); }

std::string write_last_chunk(const Headers& trailers) {
  std::string out = "0\r\n";
  append_fields(out, trailers);
  return out + "\r\n";
}

}  // namespace postern
