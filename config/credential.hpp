// Where a secret comes from and where it may go, but never its fetched value, which only a running
// server has. docs/reference/credentials.md describes each key.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "config/limits.hpp"
#include "config/secret.hpp"
#include "config/workload.hpp"
#include "policy/authority.hpp"
#include "policy/model.hpp"

namespace postern {

struct FromText {
  Secret text;
  bool operator==(const FromText&) const = default;
};

struct FromEnv {
  std::string variable;
  bool operator==(const FromEnv&) const = default;
};

struct FromFile {
  std::filesystem::path path;
  std::optional<Duration> expires;  // Counted from when it could last be read.
  bool operator==(const FromFile&) const = default;
};

struct FromCommand {
  std::vector<std::string> arguments;
  std::filesystem::path folder;
  std::optional<Duration> refresh;  // None runs it once.
  std::optional<Duration> expires;  // Counted from when it last succeeded.
  Duration timeout = std::chrono::seconds(30);
  bool operator==(const FromCommand&) const = default;
};

using PlainSource = std::variant<FromText, FromEnv, FromFile, FromCommand>;

// RFC 6749: section 6 if there is a refresh token, else section 4.4.
struct FromOauth2 {
  Authority server;
  bool secure = true;
  std::string target;
  PlainSource client_id;
  std::optional<PlainSource> client_secret;
  std::optional<PlainSource> refresh_token;
  bool saves_refresh_token = false;  // Its source is then a file.
  bool uses_basic_auth = true;
  std::map<std::string, std::string> parameters;
  bool operator==(const FromOauth2&) const = default;
};

struct FromAws {
  PlainSource access_key_id;
  PlainSource secret_access_key;
  std::optional<PlainSource> session_token;
  bool operator==(const FromAws&) const = default;
};

// Prints the JSON of AWS's `credential_process`.
struct FromAwsProcess {
  FromCommand command;
  bool operator==(const FromAwsProcess&) const = default;
};

// Kept from the reply to a client's own login. docs/reference/logins.md describes it.
struct FromLogin {
  Authority server;
  bool secure = true;
  std::string target;
  bool operator==(const FromLogin&) const = default;
};

using SecretSource = std::variant<PlainSource, FromOauth2, FromAws, FromAwsProcess, FromLogin>;

// A place where a credential may go.
struct Binding {
  Endpoint place;  // Only its host, ports and path are set.
  bool allows_plain_http = false;
  bool is_exclusive = true;  // If its credential is.

  bool fits(const Authority& authority) const {
    return place.fits_port(authority.port) && place.fits_host(authority.host);
  }
};

struct Injection {
  std::string header;
  std::string before;  // The text around the secret.
  std::string after;
};

// A pattern of `in.path`.
struct SecretPath {
  PathSelector marked;  // With `placeholder_prefix` for the secret.
  PathSelector with_any_secret;
};

// `in`: where a placeholder is replaced, beside the usual headers.
struct Places {
  std::vector<std::string> headers;  // In lower case.
  std::vector<std::string> cookies;
  std::vector<std::string> query;
  std::vector<SecretPath> paths;
};

struct Credential {
  static constexpr std::size_t max_name_length = 128;

  Source source;
  std::string name;
  SecretSource from;
  // With none, a policy's `credential_binding` says where it goes.
  std::vector<Binding> bindings;
  std::optional<Injection> inject;
  Places places;
  bool exclusive = false;
  bool mask = true;
  // Stands under `credentials`, so that a workload can be given it.
  bool is_listed = false;

  const FromLogin* login() const { return std::get_if<FromLogin>(&from); }
  bool is_aws() const {
    return std::holds_alternative<FromAws>(from) || std::holds_alternative<FromAwsProcess>(from);
  }
};

constexpr std::string_view placeholder_prefix = "postern-secret-";
constexpr std::string_view secret_slot = "{secret}";  // In `inject.value` and `in.path`.

// Whether the endpoint's `credential_binding` is what sends this grant there.
inline bool is_bound_by(const Endpoint& endpoint, const Grants::value_type& grant) {
  const std::string& provider = endpoint.credentials.provider;
  return grant.second->bindings.empty() &&
         (provider == grant.first || provider == grant.second->name);
}

}  // namespace postern
