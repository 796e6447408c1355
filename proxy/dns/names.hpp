// Which names exist. Nearly all do, allowed or not, so that a client connects and reads why it is
// refused.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/snapshot.hpp"

namespace postern {

// RFC 6761, section 6.3.
bool is_localhost(std::string_view host);

// False for reverse lookups, and for what a resolver makes by adding a search suffix to the name
// that it really wants: it tries that name only after these have failed.
bool name_exists(std::string_view host, std::span<const std::string> search_suffixes,
                 const Settings& settings, const Policy& policy);

}  // namespace postern
