#include "policy/methods.hpp"

#include <array>

#include "base/text.hpp"

namespace postern {

std::span<const std::string_view> known_methods() {
  static constexpr auto methods = std::to_array<std::string_view>(
      {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT", "QUERY",
       // The rest of IANA's registry.
       "ACL", "BASELINE-CONTROL", "BIND", "CHECKIN", "CHECKOUT", "COPY", "LABEL", "LINK", "LOCK",
       "MERGE", "MKACTIVITY", "MKCALENDAR", "MKCOL", "MKREDIRECTREF", "MKWORKSPACE", "MOVE",
       "ORDERPATCH", "PRI", "PROPFIND", "PROPPATCH", "REBIND", "REPORT", "SEARCH", "UNBIND",
       "UNCHECKOUT", "UNLINK", "UNLOCK", "UPDATE", "UPDATEREDIRECTREF", "VERSION-CONTROL",
       // Those of caches, Vault, IIS, UPnP and Icecast.
       "BAN", "DEBUG", "FASTLYPURGE", "LIST", "M-SEARCH", "NOTIFY", "PURGE", "REFRESH", "SCAN",
       "SOURCE", "SUBSCRIBE", "TRACK", "UNSUBSCRIBE"});
  return methods;
}

bool is_known_method(std::string_view method) {
  return std::ranges::any_of(known_methods(), [&](auto known) { return iequals(known, method); });
}

}  // namespace postern
