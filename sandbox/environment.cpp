#include "sandbox/environment.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

#include "base/text.hpp"
#include "sandbox/placeholders.hpp"

namespace postern {

Environment trust_environment(const std::filesystem::path& folder) {
  Environment environment;
  // These replace a client's roots, and an endpoint with `tls: skip` still needs the real ones.
  for (const char* name :
       {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE",
        "CARGO_HTTP_CAINFO", "npm_config_cafile", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"})
    environment.push_back({name, folder / trust_file::bundle});
  for (const char* name : {"NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE"})
    environment.push_back({name, folder / trust_file::ca});
  environment.push_back({"APT_CONFIG", folder / trust_file::apt});
  return environment;
}

std::string shell_quoted(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

Environment workload_environment(const Workload& workload,
                                 const std::filesystem::path& trust_folder) {
  Environment environment = trust_environment(trust_folder);
  std::ranges::move(placeholder_environment(workload), std::back_inserter(environment));
  return environment;
}

Environment proxy_environment(const SocketAddress& listener) {
  const std::string url =
      listener.ip.is_unspecified()
          ? fmt::format("http://{}:{}", listener.ip.is_v4() ? "127.0.0.1" : "[::1]", listener.port)
          : "http://" + listener.text();
  Environment environment;
  for (const char* name : {"HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"})
    environment.push_back({name, url});
  for (const char* name : {"NO_PROXY", "no_proxy"})
    environment.push_back({name, "localhost,127.0.0.1,::1"});
  environment.push_back({"NODE_USE_ENV_PROXY", "1"});
  return environment;
}

std::string to_dotenv(const Environment& environment) {
  std::string text;
  for (const auto& [name, value] : environment) {
    if (std::any_of(value.begin(), value.end(), is_control))
      throw std::runtime_error(fmt::format("{} would hold a control character: {}", name, value));
    text += fmt::format("{}={}\n", name, value);
  }
  return text;
}

Environment from_dotenv(std::string_view text) {
  Environment environment;
  for (const auto line : split(text, '\n')) {
    const auto [name, value] = cut(line, '=');
    if (!name.empty()) environment.push_back({std::string(name), std::string(value)});
  }
  return environment;
}

std::string to_gitconfig(const Environment& environment) {
  std::string text;
  for (const auto& [name, value] : environment) {
    if (name.starts_with("GIT_CONFIG_VALUE_")) text += json_string(value) + "\n";
    if (!name.starts_with("GIT_CONFIG_KEY_")) continue;
    const auto [section, rest] = cut(value, '.');
    const std::size_t dot = rest.rfind('.');
    text += fmt::format("[{} {}]\n\t{} = ", section, json_string(rest.substr(0, dot)),
                        rest.substr(dot + 1));
  }
  return text;
}

std::string to_shell(const Environment& environment) {
  std::string text;
  for (const auto& [name, value] : environment)
    text += fmt::format("export {}={}\n", name, shell_quoted(value));
  return text;
}

}  // namespace postern
