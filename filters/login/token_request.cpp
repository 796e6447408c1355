#include "filters/login/token_request.hpp"

#include <boost/json/value.hpp>

#include "base/text.hpp"
#include "filters/http/escape.hpp"

namespace postern::login {
namespace {

// Decoded as often as a chain of servers might, with no dot segment, parameter or empty segment.
std::string plain_path(std::string_view target) {
  constexpr int decodings = 3;
  std::string path(cut(target, '?').first);
  for (int turn = 0; turn < decodings; ++turn) path = percent_decode_leniently(path);
  path = lowercase(path.substr(0, path.find_first_of(std::string_view("?#\0", 3))));
  std::ranges::replace(path, '\\', '/');
  std::vector<std::string> segments;
  for (const std::string_view written : split(path, '/')) {
    const std::string_view segment = trim(cut(written, ';').first);
    if (segment == ".." && !segments.empty()) segments.pop_back();
    if (!segment.empty() && segment != "." && segment != "..") segments.emplace_back(segment);
  }
  return "/" + join(segments, "/");
}

bool is_default(std::uint16_t port) {
  return port == default_port(true) || port == default_port(false);
}

}  // namespace

bool is_token_server(const FromLogin& source, const Authority& authority) {
  return authority.host == source.server.host &&
         (authority.port == source.server.port ||
          (is_default(authority.port) && is_default(source.server.port)));
}

bool is_token_path(const FromLogin& source, std::string_view target) {
  const std::string wanted = plain_path(source.target);
  const auto fits = [&](const std::string& path) {
    // Frameworks route /token.json and /token/more to /token.
    return path == wanted || path.starts_with(wanted + ".") || path.starts_with(wanted + "/");
  };
  const auto parsed = Target::parse(target);
  return fits(plain_path(target)) || (parsed && fits(plain_path(parsed->path)));
}

Fields client_fields_of(const Fields& request) {
  Fields client{.is_json = request.is_json};
  for (const std::string_view name : {"client_id", "client_secret", "client_assertion",
                                      "client_assertion_type", "scope", "resource", "audience"}) {
    if (!request.text_of(name).empty()) client.values[name] = request.text_of(name);
  }
  return client;
}

HttpCall refresh_call(const FromLogin& source, const Login& login, Fields client, Headers headers) {
  client.values["grant_type"] = "refresh_token";
  client.values["refresh_token"] = login.refresh_token.reveal();
  headers.remove("cookie");
  headers.set("Content-Type", client.content_type());
  return {
      .head = {{std::move(headers)}, "POST", source.target, source.server.in_url(source.secure)},
      .body = client.serialize()};
}

}  // namespace postern::login
