// Who may use the console. It can grant authority, so every request passes here first.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "console/http/message.hpp"
#include "policy/address.hpp"

namespace postern::console {

// On every reply.
constexpr auto security_headers = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "worker-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'; trusted-types 'none'"},
    {"X-Frame-Options", "DENY"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
});

// The checks throw HttpError.
class Lock {
 public:
  // With a new token.
  explicit Lock(const SocketAddress& address);

  // The token is in the fragment, which a browser sends nowhere.
  std::string url() const;
  // That the request names this console, and comes from no other page.
  void check_origin(const HttpRequest& request) const;
  void check_token(const HttpRequest& request) const;

 private:
  SocketAddress address_;
  std::string token_;
};

}  // namespace postern::console
