#include "proxy/approvals/url_scopes.hpp"

#include <algorithm>
#include <cctype>
#include <stdexcept>

#include <fmt/core.h>

#include "advisor/suggest/literal.hpp"
#include "base/text.hpp"
#include "filters/http/message.hpp"
#include "policy/authority.hpp"
#include "policy/target.hpp"

namespace postern::approvals {
namespace {

constexpr std::size_t max_methods = 16;

std::vector<std::string> methods_in(const std::vector<std::string>& given) {
  std::vector<std::string> methods;
  for (const std::string& list : given) {
    for (const auto word : split(list, ',')) {
      std::string method(trim(word));
      std::ranges::transform(method, method.begin(), [](char c) { return std::toupper(c); });
      if (!is_token(method) || method.size() > 32 || method == tunnel_method) {
        throw std::runtime_error(
            fmt::format("'{:.40}' is not a method; a tunnel is written tcp://HOST:PORT", word));
      }
      if (std::ranges::count(methods, method) == 0) methods.push_back(std::move(method));
    }
  }
  if (methods.size() > max_methods) throw std::runtime_error("that is too many methods");
  if (methods.empty()) methods.emplace_back("GET");
  return methods;
}

// Only a star is special in a path that a person types.
void set_path(Scope& scope, std::string_view written) {
  if (written.empty() || written.starts_with('?')) written = every_path;
  const auto target = Target::parse(written.substr(0, written.find_first_of("?#")));
  if (!target) throw std::runtime_error(target.error().message);
  scope.path = target->path;
  scope.is_glob = contains(scope.path, "*");
  if (!scope.is_glob) return;
  std::vector<std::string> parts;
  for (const auto part : split(target->path, '*')) parts.push_back(suggest::glob_for(part));
  scope.path = join(parts, "*");
  if (const auto glob = Glob::compile(scope.path, Separator::slash); !glob)
    throw std::runtime_error(fmt::format("the path is not a valid glob: {}", glob.error()));
}

}  // namespace

bool is_meant_as_id(std::string_view word) { return word.find_first_of(".:/") == word.npos; }

std::vector<Scope> scopes_for(std::string_view target, const std::vector<std::string>& methods,
                              const std::string& binary) {
  const std::size_t scheme_end = target.find("://");
  const bool has_scheme = scheme_end < target.find_first_of("/?");
  const std::string scheme = has_scheme ? lowercase(target.substr(0, scheme_end)) : "";
  const std::string_view rest = has_scheme ? target.substr(scheme_end + 3) : target;
  const std::size_t path_at = std::min(rest.find_first_of("/?#"), rest.size());
  const auto authority = Authority::parse(rest.substr(0, path_at), 0);
  if (!authority || (has_scheme && !list_has("http,https,ws,wss,tcp", scheme)) ||
      contains(authority->host, "*")) {
    throw std::runtime_error(fmt::format(
        "'{:.100}' is neither a host nor an http://, https:// or tcp:// URL with one host",
        target));
  }
  if (!binary.empty() && !binary.starts_with('/'))
    throw std::runtime_error("a program is named by its full path");
  Scope scope{.binary = binary, .host = authority->host, .port = authority->port};
  if (scheme == "tcp") {
    if (scope.port == 0 || path_at < rest.size() || !methods.empty())
      throw std::runtime_error("a tunnel is tcp://HOST:PORT, with no path and no method");
    scope.method = tunnel_method;
    scope.protocol = "tcp";
    return {scope};
  }
  set_path(scope, rest.substr(path_at));
  std::vector<std::uint16_t> ports{scope.port};
  if (scope.port == 0 && has_scheme)
    ports = {default_port(scheme.ends_with("ps") || scheme == "wss")};
  if (scope.port == 0 && !has_scheme) ports = {default_port(true), default_port(false)};
  // An upgrade counts as a write too.
  const bool is_websocket = scheme.starts_with("ws") && methods.empty();
  std::vector<Scope> scopes;
  for (const std::uint16_t port : ports) {
    for (std::string& method :
         methods_in(is_websocket ? std::vector<std::string>{"GET,POST"} : methods)) {
      scope.port = port;
      scope.method = std::move(method);
      scopes.push_back(scope);
    }
  }
  return scopes;
}

}  // namespace postern::approvals
