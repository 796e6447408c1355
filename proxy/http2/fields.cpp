#include "proxy/http2/fields.hpp"

#include "base/text.hpp"

namespace postern {
namespace {

void read_plain_field(Head& head, Header field) {
  if (field.name == "content-length") {
    head.content_length = parse_unsigned(field.value);
  } else if (!field.name.starts_with(':') && (field.name == "te" || !is_hop_by_hop(field.name))) {
    head.headers.add(field.name, field.value);
  }
}

}  // namespace

std::optional<Refusal> read_field(Request& request, Header field) {
  if (field.name == ":method") {
    request.method = field.value;
  } else if (field.name == ":path") {
    request.target = field.value;
  } else if (field.name == ":authority" || field.name == "host") {
    // RFC 9113, section 8.3.1.
    if (!request.authority.empty() && !iequals(request.authority, field.value)) {
      return Refusal{Reason::authority_mismatch, "the request's Host differs from its :authority"};
    }
    request.authority = field.value;
  } else {
    read_plain_field(request, field);
  }
  return std::nullopt;
}

// RFC 9113, section 8.2.3.
void join_cookies(Request& request) {
  if (request.headers.count("cookie") < 2) return;
  std::string joined;
  for (const auto [name, value] : request.headers) {
    // An empty crumb at the end would leave a space there, which HTTP/2 forbids.
    if (name == "cookie" && !value.empty()) joined.append(joined.empty() ? "" : "; ").append(value);
  }
  request.headers.set("cookie", joined);
}

void read_field(Response& response, Header field) {
  if (field.name == ":status")
    response.status = static_cast<int>(parse_unsigned(field.value).value_or(0));
  if (field.name != "host") read_plain_field(response, field);
}

FieldBlock::FieldBlock(const Request& request, bool secure) {
  add(":method", request.method);
  add(":scheme", secure ? "https" : "http");
  add(":authority", request.authority);
  add(":path", request.target);
  add_all(request);
}

FieldBlock::FieldBlock(const Response& response) : status_(std::to_string(response.status)) {
  add(":status", status_);
  add_all(response);
}

FieldBlock::FieldBlock(const Headers& trailers) {
  for (const auto [name, value] : trailers) add(name, value);
}

void FieldBlock::add(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  fields_.push_back({bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
}

void FieldBlock::add_all(const Head& head) {
  for (const auto [name, value] : head.headers) add(name, value);
  if (head.content_length) add("content-length", length_ = std::to_string(*head.content_length));
}

}  // namespace postern
