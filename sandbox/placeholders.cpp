#include "sandbox/placeholders.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/credential.hpp"

namespace postern {
namespace {

// By the start of a remote's URL.
struct GitSettings {
  // What git is to use instead. The longest start that fits wins.
  std::map<std::string, std::string> rewrites;
  // Longer ones first, or git would send the headers of both.
  std::map<std::string, std::string, std::greater<>> headers;
};

// The rewrites are idle unless git talks to that host, so any but an API's may be taken for git's.
void add_git_settings(const Endpoint& place, bool secure, std::string_view placeholder,
                      GitSettings& settings) {
  if (place.host.empty() || place.host_glob || (place.host.starts_with("api.") && !place.git_push))
    return;
  std::string_view path = place.path.pattern();
  if (path.starts_with('/')) path.remove_prefix(1);
  if (path.starts_with('[')) return;  // Its start, which is empty, would catch the whole host.
  const auto glob = path.find_first_of("*?[{\\");
  path = path.substr(0, glob);
  const bool is_owner = std::ranges::count(path, '/') == 1 && !path.ends_with(".git/");
  const bool is_repository =
      path.ends_with('/') ? !is_owner : !path.empty() && glob == std::string_view::npos;
  if (is_repository && path.ends_with('/')) path.remove_suffix(1);

  const Authority server{place.host, place.ports.front()};
  const std::string host = server.url_host();
  const std::string site = server.in_url(secure);
  const std::string_view scheme = secure ? "https" : "http";
  const auto login = fmt::format(
      "{}:{}", host == "bitbucket.org" ? "x-token-auth" : "x-access-token", placeholder);
  const auto plain = fmt::format("{}://{}/{}", scheme, site, path);
  const auto url = is_repository ? plain : fmt::format("{}://{}@{}/{}", scheme, login, site, path);
  // A rewrite of acme/app would give acme/app-docs the placeholder. A header's URL fits only whole
  // segments.
  if (is_repository) {
    settings.headers.emplace(plain, "Authorization: Basic " + base64(login));
  } else {
    settings.rewrites.emplace(plain, url);
  }
  settings.rewrites.emplace(fmt::format("git@{}:{}", host, path), url);
  settings.rewrites.emplace(fmt::format("ssh://git@{}/{}", host, path), url);
}

void add_git_variables(const Workload& workload, Environment& environment) {
  GitSettings settings;
  for (const auto& grant : workload.credentials) {
    if (grant.second->is_aws() || grant.second->login() != nullptr) continue;
    const std::string placeholder = std::string(placeholder_prefix) + grant.first;
    for (const Binding& binding : grant.second->bindings)
      add_git_settings(binding.place, !binding.allows_plain_http, placeholder, settings);
    for (const Entry& entry : workload.policy->entries()) {
      for (const Endpoint& endpoint : entry.endpoints) {
        if (is_bound_by(endpoint, grant)) add_git_settings(endpoint, true, placeholder, settings);
      }
    }
  }
  const std::size_t count = settings.rewrites.size() + settings.headers.size();
  if (count == 0) return;
  environment.push_back({"GIT_CONFIG_COUNT", std::to_string(count)});
  std::size_t index = 0;
  const auto add = [&](std::string key, std::string value) {
    environment.push_back({fmt::format("GIT_CONFIG_KEY_{}", index), std::move(key)});
    environment.push_back({fmt::format("GIT_CONFIG_VALUE_{}", index++), std::move(value)});
  };
  for (const auto& [start, url] : settings.rewrites) add("url." + url + ".insteadOf", start);
  for (const auto& [url, header] : settings.headers) add("http." + url + ".extraHeader", header);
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
