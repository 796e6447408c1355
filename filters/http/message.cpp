#include "filters/http/message.hpp"

#include <array>

#include "base/text.hpp"

namespace postern {
namespace {

constexpr std::size_t usual_fields = 12;
constexpr std::size_t usual_bytes = 384;

template <std::size_t Size>
bool is_among(std::string_view name, const std::array<std::string_view, Size>& names) {
  return std::any_of(names.begin(), names.end(),
                     [&](std::string_view one) { return iequals(name, one); });
}

}  // namespace

std::optional<std::string_view> Headers::get(std::string_view name) const {
  for (const Field& field : fields_) {
    if (field.name.size == name.size() && iequals(view(field).name, name)) return view(field).value;
  }
  return std::nullopt;
}

std::size_t Headers::count(std::string_view name) const {
  std::size_t found = 0;
  for (const Header header : *this) found += iequals(header.name, name) ? 1 : 0;
  return found;
}

void Headers::reserve(std::size_t fields, std::size_t bytes) {
  fields_.reserve(fields);
  text_.reserve(bytes);
}

Headers::Span Headers::store(std::string_view text) {
  const Span span{static_cast<std::uint32_t>(text_.size()),
                  static_cast<std::uint32_t>(text.size())};
  text_ += text;
  return span;
}

void Headers::add(std::string_view name, std::string_view value) {
  if (fields_.capacity() == 0) reserve(usual_fields, usual_bytes);
  fields_.push_back({store(name), store(value)});
}

void Headers::set(std::string_view name, std::string_view value) {
  remove(name);
  add(name, value);
}

void Headers::set_value(std::size_t index, std::string_view value) {
  fields_[index].value = store(value);
}

void Headers::remove(std::string_view name) {
  remove_if([&](Header header) { return iequals(header.name, name); });
}

bool Head::is_websocket() const { return is_upgrade && list_has(protocols, "websocket"); }

Reply Reply::of(int status, std::string_view content_type, std::string body) {
  Reply reply{.body = std::move(body)};
  reply.head.status = status;
  reply.head.headers.add("Content-Type", content_type);
  reply.head.set_body_length(reply.body.size());
  return reply;
}

bool is_token(std::string_view text) {
  const auto fits = [](char c) { return is_alnum(c) || contains("!#$%&'*+-.^_`|~", {&c, 1}); };
  return !text.empty() && std::all_of(text.begin(), text.end(), fits);
}

bool is_field_value(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](char c) { return !is_control(c) || c == '\t'; });
}

bool is_hop_by_hop(std::string_view name) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"connection", "keep-alive", "proxy-connection", "proxy-authorization", "proxy-authenticate",
       "te", "transfer-encoding", "upgrade", "http2-settings"});
  return is_among(name, names);
}

bool may_be_trailer(std::string_view name) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"host", "content-length", "content-type", "content-encoding", "content-range",
       "authorization", "cookie", "set-cookie", "expect", "trailer"});
  return !is_hop_by_hop(name) && !is_among(name, names);
}

}  // namespace postern
