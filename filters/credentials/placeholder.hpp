// Finds placeholders in text, in postern's form and in OpenShell's.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <boost/container/small_vector.hpp>

#include "config/credential.hpp"

namespace postern {

// The kind of text, which says how a placeholder may be encoded, and how a secret must be.
enum class Escaping : std::uint8_t {
  text,
  json,
  header,  // Percent-encoded if the placeholder was, as in a cookie.
  query,   // Or a form.
  path,
};

// Between a login's name and the serial number in the placeholder of its token.
constexpr std::string_view serial_separator = "--";

struct Placeholder {
  std::size_t start;
  std::size_t end;
  std::string name;              // As the workload knows it.
  const Credential* credential;  // Null if the workload has none of that name.
};

using Placeholders = boost::container::small_vector<Placeholder, 1>;

// Quick, for text that has none. A malformed one counts, since it must not be forwarded either.
bool holds_placeholder(std::string_view text, Escaping place);
Placeholders find_placeholders(std::string_view text, Escaping place, const Grants& grants);

// What stands in for the placeholder `written`. Nothing if the secret would change the meaning of a
// path.
std::optional<std::string> escape_for(Escaping place, std::string_view written,
                                      std::string_view secret);

// A canonical path as the rules see it, with [CREDENTIAL] for each placeholder.
std::string path_for_rules(std::string_view path, const Grants& grants);

// The user and password in a header's value, if it is in the Basic scheme.
std::optional<std::string> basic_credentials(std::string_view value);

}  // namespace postern
