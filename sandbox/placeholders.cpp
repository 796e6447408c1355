#include "sandbox/placeholders.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/credential.hpp"

namespace postern {
namespace {

// From the start of a remote's URL to what git is to use instead. The longest start that fits wins.
using Rewrites = std::map<std::string, std::string>;

// The part of a path's pattern before any glob. A repository's remote has no final slash, but an
// owner's name needs one, or `acme` would catch `acme-labs` too.
std::string_view fixed_start(std::string_view pattern) {
  pattern = pattern.substr(0, pattern.find_first_of("*?[{\\"));
  if (pattern.starts_with('/')) pattern.remove_prefix(1);
  const bool is_owner = std::ranges::count(pattern, '/') == 1 && !pattern.ends_with(".git/");
  if (pattern.ends_with('/') && !is_owner) pattern.remove_suffix(1);
  return pattern;
}

// The rewrites are idle unless git talks to that host, so any but an API's may be taken for git's.
void add_rewrites(const Endpoint& place, bool secure, std::string_view placeholder,
                  Rewrites& rewrites) {
  if (place.host.empty() || place.host_glob || (place.host.starts_with("api.") && !place.git_push))
    return;
  const Authority server{place.host, place.ports.front()};
  const std::string host = server.url_host();
  const std::string site = server.in_url(secure);
  const std::string_view scheme = secure ? "https" : "http";
  const std::string_view user = host == "bitbucket.org" ? "x-token-auth" : "x-access-token";
  const std::string_view path = fixed_start(place.path.pattern());
  const auto url = fmt::format("{}://{}:{}@{}/{}", scheme, user, placeholder, site, path);
  rewrites.emplace(fmt::format("{}://{}/{}", scheme, site, path), url);
  rewrites.emplace(fmt::format("git@{}:{}", host, path), url);
  rewrites.emplace(fmt::format("ssh://git@{}/{}", host, path), url);
}

void add_git_variables(const Workload& workload, Environment& environment) {
  Rewrites rewrites;
  for (const auto& grant : workload.credentials) {
    if (grant.second->is_aws() || grant.second->login() != nullptr) continue;
    const std::string placeholder = std::string(placeholder_prefix) + grant.first;
    for (const Binding& binding : grant.second->bindings)
      add_rewrites(binding.place, !binding.allows_plain_http, placeholder, rewrites);
    for (const Entry& entry : workload.policy->entries()) {
      for (const Endpoint& endpoint : entry.endpoints) {
        if (is_bound_by(endpoint, grant)) add_rewrites(endpoint, true, placeholder, rewrites);
      }
    }
  }
  if (rewrites.empty()) return;
  environment.push_back({"GIT_CONFIG_COUNT", std::to_string(rewrites.size())});
  for (std::size_t index = 0; const auto& [start, url] : rewrites) {
    environment.push_back({fmt::format("GIT_CONFIG_KEY_{}", index), "url." + url + ".insteadOf"});
    environment.push_back({fmt::format("GIT_CONFIG_VALUE_{}", index++), start});
  }
}

std::string variable_of(const std::string& name) {
  std::string variable = is_digit(name.front()) ? "_" + name : name;
  std::ranges::replace(variable, '-', '_');
  return variable;
}

}  // namespace

std::vector<std::string> variables_without_value(const Workload& workload) {
  std::vector<std::string> names;
  for (const auto& [name, credential] : workload.credentials) {
    const auto* source = std::get_if<FromEnv>(std::get_if<PlainSource>(&credential->from));
    if (source == nullptr) continue;
    const char* value = secure_getenv(source->variable.c_str());
    if (value == nullptr || *value == '\0') names.push_back(variable_of(name));
  }
  return names;
}

Environment placeholder_environment(const Workload& workload) {
  Environment environment;
  const auto add = [&](std::string name, std::string value) {
    if (std::ranges::count(environment, name, &Variable::name) == 0)
      environment.push_back({std::move(name), std::move(value)});
  };
  for (const auto& [name, credential] : workload.credentials) {
    const std::string placeholder = std::string(placeholder_prefix) + name;
    add(variable_of(name), placeholder);
    if (!credential->is_aws()) continue;
    add("AWS_ACCESS_KEY_ID", placeholder);
    add("AWS_SECRET_ACCESS_KEY", placeholder);
  }
  add_git_variables(workload, environment);
  return environment;
}

}  // namespace postern
