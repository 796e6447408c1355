#include "console/http/lock.hpp"

#include <vector>

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>

#include "base/text.hpp"
#include "policy/authority.hpp"

namespace postern::console {
namespace {

std::vector<std::string_view> header_values(const HttpRequest& request, std::string_view wanted) {
  std::vector<std::string_view> values;
  for (const auto& [name, value] : request.headers) {
    if (name == wanted) values.emplace_back(value);
  }
  return values;
}

}  // namespace

Lock::Lock(const SocketAddress& address) : address_(address) {
  std::array<unsigned char, 24> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1)
    throw std::runtime_error("there is no randomness to make a token from");
  token_ = fmt::format("{:02x}", fmt::join(bytes, ""));
}

std::string Lock::url() const {
  return fmt::format("http://{}/#token={}", address_.text(), token_);
}

void Lock::check_origin(const HttpRequest& request) const {
  // Any other name may be a stranger's, which resolves to loopback.
  const auto hosts = header_values(request, "host");
  const auto named = hosts.size() == 1 ? Authority::parse(hosts.front(), 80) : std::nullopt;
  if (!named || named->port != address_.port ||
      (named->host != address_.ip.text() && named->host != "localhost"))
    throw HttpError(403, fmt::format("this console answers only as {}", address_.text()));
  for (const std::string_view origin : header_values(request, "origin")) {
    if (origin != "http://" + named->in_url(false))
      throw HttpError(403, "the request comes from another page than the console's");
  }
}

void Lock::check_token(const HttpRequest& request) const {
  const auto values = header_values(request, "authorization");
  const auto [scheme, token] = cut(values.size() == 1 ? values.front() : "", ' ');
  if (!iequals(scheme, "bearer") || token.size() != token_.size() ||
      CRYPTO_memcmp(token.data(), token_.data(), token_.size()) != 0)
    throw HttpError(401, "this needs the token in the URL that `postern console` printed");
}

}  // namespace postern::console
