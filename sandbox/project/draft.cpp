#include "sandbox/project/draft.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view policy_head =
    R"(# What `postern run` allows in {folder}. All else is refused.
# A binary's grants also hold for the programs that it starts.
version: 1

# With no filesystem_policy, the command reads the system's folders, and writes the working folder,
# a private /tmp and a private home.
# containment: sealed
# process: {{allow_exec: [/usr/bin, /usr/lib]}}

network_policies:
)";

constexpr std::string_view repository_entry = R"(  repository:
    endpoints:
      - host: github.com
        port: 443
        rules:
          - allow: {{method: GET, path: "/{owner}/{{{name},{name}.git}}/info/refs"}}
          - allow: {{method: POST, path: "/{owner}/{{{name},{name}.git}}/git-{{upload,receive}}-pack"}}
        git:
          push: {{refs: ["refs/heads/**"]}}  # "refs/heads/agent/**" keeps it off your branches.
      - host: api.github.com
        port: 443
        protocol: rest
        rules:
          - allow: {{method: GET, path: /repos/{owner}/{name}}}
          - allow: {{method: GET, path: /repos/{owner}/{name}/**}}
          - allow: {{method: POST, path: /repos/{owner}/{name}/pulls}}
    binaries: {binaries}
)";

constexpr std::string_view repository_credential = R"(  GH_TOKEN:
    from: {{command: [gh, auth, token]}}
    exclusive: true  # Nobody else's token may be used there.
    endpoints:
      - {{host: github.com, path: /{owner}/{name}/**}}
      - {{host: github.com, path: /{owner}/{name}.git/**}}
      - {{host: api.github.com}}
)";

constexpr std::string_view registry_entry = R"(  {tool}:
    endpoints:
      - host: {host}
        port: {port}
        allow_encoded_slash: true
        access: read-only
    binaries: {binaries}
)";

constexpr std::string_view model_credential = R"(  {variable}:
    from: {{env: {source}}}
    exclusive: true
    endpoints:
      - {{host: {host}}}
)";

constexpr std::string_view model_route = R"(
inference:
  hosts: [{host}]
  binaries: {binaries}
  # No network rule sees a tool that the provider runs, so those not named here are taken out.
  # allow_tools: ["web_search*"]
  other_tools: remove
  # budget: {{tokens: 5000000, per: 24h}}
  routes:
    - name: {provider}
      endpoint: https://{host}/v1
      provider_type: {provider}
      protocols: [{protocols}, model_discovery]
      credential: {variable}
)";

std::string list_of(const std::vector<fs::path>& paths) {
  std::vector<std::string> items;
  items.reserve(paths.size());
  for (const auto& path : paths) items.push_back(json_string(path.native()));
  return "[" + join(items, ", ") + "]";
}

void add_model(const Agent& agent, const std::vector<fs::path>& binaries, FirstFiles& files) {
  using fmt::arg;
  files.config += fmt::format(model_credential, arg("variable", agent.agent_variable),
                              arg("source", agent.key_variable), arg("host", agent.host));
  files.config +=
      fmt::format(model_route, arg("host", agent.host), arg("binaries", list_of(binaries)),
                  arg("provider", agent.provider), arg("protocols", agent.protocols),
                  arg("variable", agent.agent_variable));
  files.grants.push_back(fmt::format("model calls to {}, with the key in ${}, by {}", agent.host,
                                     agent.key_variable, list_of(binaries)));
}

void add_repository(std::string_view repository, FirstFiles& files) {
  using fmt::arg;
  const auto [owner, name] = cut(repository, '/');
  auto binaries = binaries_of("git");
  for (auto& path : binaries_of("gh")) binaries.push_back(std::move(path));
  files.policy += fmt::format(repository_entry, arg("owner", owner), arg("name", name),
                              arg("binaries", list_of(binaries)));
  files.config += fmt::format(repository_credential, arg("owner", owner), arg("name", name));
  files.grants.push_back(
      fmt::format("github.com/{}: fetch, push branches, read its API and open pull requests, with "
                  "`gh auth token`, by {}",
                  repository, list_of(binaries)));
}

}  // namespace

FirstFiles draft_first_files(const Wishes& wishes) {
  FirstFiles files{
      fmt::format(policy_head, fmt::arg("folder", json_string(wishes.folder.native()))),
      "policy: policy.yaml\n\n# The sandbox gets a placeholder under each name, and "
      "never the secret.\ncredentials:\n",
      {"files: read the system's folders; write the working folder, a private /tmp "
       "and a private home"}};
  if (wishes.repository) add_repository(*wishes.repository, files);
  if (wishes.agent != nullptr) add_model(*wishes.agent, wishes.agent_binaries, files);
  for (const Registry& registry : wishes.registries) {
    files.policy += fmt::format(registry_entry, fmt::arg("tool", registry.tool),
                                fmt::arg("host", json_string(registry.server.host)),
                                fmt::arg("port", registry.server.port),
                                fmt::arg("binaries", list_of(registry.binaries)));
    files.grants.push_back(fmt::format("{}'s registry {}: downloads, by {}", registry.tool,
                                       registry.server.text(), list_of(registry.binaries)));
  }
  return files;
}

}  // namespace postern
