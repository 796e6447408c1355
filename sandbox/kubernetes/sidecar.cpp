#include "sandbox/kubernetes/sidecar.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/text.hpp"

namespace postern::kubernetes {
namespace {

using boost::json::array;
using boost::json::object;

constexpr std::string_view secret_volume_prefix = "postern-secret-";

constexpr std::string_view rules_members = R"({
  "securityContext": {
    "runAsUser": 0, "runAsNonRoot": false,
    "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
    "capabilities": {"drop": ["ALL"], "add": ["NET_ADMIN"]}},
  "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}},
  "terminationMessagePolicy": "FallbackToLogsOnError"})";

// It may escalate because its two capabilities come from a file in the image. A store that is down
// stops only the requests that it counts, so it must not stop the pod.
constexpr std::string_view sidecar_members = R"({
  "restartPolicy": "Always",
  "ports": [{"name": "postern-metrics", "containerPort": 9901}],
  "securityContext": {
    "runAsNonRoot": true, "allowPrivilegeEscalation": true, "readOnlyRootFilesystem": true,
    "capabilities": {"drop": ["ALL"], "add": ["SYS_PTRACE", "DAC_READ_SEARCH"]}},
  "startupProbe": {"exec": {"command": ["postern-ready", "/readyz", "store"]},
                   "periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": 60},
  "readinessProbe": {"exec": {"command": ["postern-ready", "/readyz", "store"]},
                     "timeoutSeconds": 5},
  "livenessProbe": {"exec": {"command": ["postern-ready", "/healthz"]}, "timeoutSeconds": 5},
  "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}},
  "terminationMessagePolicy": "FallbackToLogsOnError"})";

object from_field(std::string_view name, std::string_view field) {
  return {{"name", name}, {"valueFrom", object{{"fieldRef", object{{"fieldPath", field}}}}}};
}

Json container_with(std::string_view name, const InjectionSettings& injection, array arguments,
                    array variables, std::string_view rest) {
  object made{{"name", name},
              {"image", injection.image},
              {"args", std::move(arguments)},
              {"env", std::move(variables)}};
  const Json members = boost::json::parse(rest);
  made.insert(members.get_object().begin(), members.get_object().end());
  return made;
}

struct Mount {
  std::string name;
  std::string path;
  std::string_view kind;
  object source;
};

std::vector<Mount> mounts_of(const InjectionSettings& injection) {
  std::vector<Mount> mounts;
  if (injection.has_files) {
    mounts.push_back({"postern-config", "/config", "configMap", {{"name", "postern-config"}}});
    mounts.push_back({"postern-policy", "/policy", "configMap", {{"name", "postern-policy"}}});
    mounts.push_back({std::string(ca_secret), "/ca", "secret", {{"secretName", ca_secret}}});
    mounts.push_back({std::string(credentials_secret),
                      fmt::format("/secrets/{}", credentials_secret),
                      "secret",
                      {{"secretName", credentials_secret}, {"optional", true}}});
  }
  std::size_t number = 0;
  for (const std::string& secret : injection.secrets) {
    if (secret == credentials_secret) continue;
    mounts.push_back({fmt::format("{}{}", secret_volume_prefix, ++number),
                      "/secrets/" + secret,
                      "secret",
                      {{"secretName", secret}}});
  }
  mounts.push_back({"postern-state", "/var/lib/postern", "emptyDir", {}});
  mounts.push_back({std::string(trust_volume), "/run/postern/sidecar", "emptyDir", {}});
  return mounts;
}

}  // namespace

bool is_posterns_container(std::string_view name) {
  return name == rules_name || name == sidecar_name;
}

bool is_posterns_volume(std::string_view name) {
  return name == "postern-config" || name == "postern-policy" || name == "postern-state" ||
         name == ca_secret || name == credentials_secret || name == trust_volume ||
         name.starts_with(secret_volume_prefix);
}

Json rules_container(const InjectionSettings& injection) {
  return container_with(rules_name, injection,
                        {"redirect", "install", "--sidecar", std::to_string(sidecar_user),
                         "--sidecar-group", std::to_string(sidecar_group)},
                        {from_field("POSTERN_POD_IP", "status.podIP"),
                         from_field("POSTERN_NODE_IP", "status.hostIP")},
                        rules_members);
}

Json sidecar_container(const InjectionSettings& injection) {
  array arguments{"serve", "--sidecar"};
  if (injection.has_files) {
    arguments.emplace_back("--config=/config/postern.yaml");
  } else {
    arguments.insert(arguments.end(), {"--identity=proc", "--listen=off"});
  }
  arguments.emplace_back(fmt::format("--await-scrape={}", injection.await_scrape_seconds));
  Json made = container_with(sidecar_name, injection, std::move(arguments),
                             {from_field("POSTERN_POD", "metadata.name"),
                              from_field("POSTERN_NAMESPACE", "metadata.namespace"),
                              from_field("POSTERN_POD_IP", "status.podIP"),
                              object{{"name", "POSTERN_LOG_FORMAT"}, {"value", "json"}}},
                             sidecar_members);
  make_object(made, "securityContext")
      .insert({{"runAsUser", sidecar_user}, {"runAsGroup", sidecar_group}});
  for (const Mount& mount : mounts_of(injection)) {
    object entry{{"name", mount.name}, {"mountPath", mount.path}};
    if (mount.kind != "emptyDir") entry["readOnly"] = true;
    make_list(made, "volumeMounts").push_back(std::move(entry));
  }
  return made;
}

array sidecar_volumes(const InjectionSettings& injection) {
  array volumes;
  for (const Mount& mount : mounts_of(injection))
    volumes.push_back(object{{"name", mount.name}, {mount.kind, mount.source}});
  return volumes;
}

}  // namespace postern::kubernetes
