// The URL that a redirect leads to.
#pragma once

#include <optional>
#include <string>

#include "policy/authority.hpp"

namespace postern {

struct Location {
  static constexpr std::size_t max_length = 8192;

  Authority authority;
  bool secure = true;
  std::string target;  // Path and query.

  // RFC 3986, section 5.2, with this as the base. Nothing unless the result is an http or https URL
  // without a user, which all clients read alike.
  std::optional<Location> resolve(std::string_view reference) const;
  // The same for the spellings that clients give one URL. Empty if the target is malformed.
  std::string key() const;
};

}  // namespace postern
