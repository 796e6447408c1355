#include "sandbox/kubernetes/hazards.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/json/write.hpp"
#include "base/text.hpp"
#include "sandbox/environment.hpp"

namespace postern::kubernetes {
namespace {

// With any other kind, the node itself connects to a server that the pod's author names.
constexpr std::string_view allowed_volume_kinds =
    "configMap,csi,downwardAPI,emptyDir,ephemeral,image,persistentVolumeClaim,projected,secret";

bool is_set(const Json& value) {
  return !value.is_null() && value != Json(false) && value != Json(0) && value != Json("") &&
         value != Json(boost::json::array());
}

// Gathers the hazards of one thing, such as a container.
class Inspection {
 public:
  Inspection(const Json& thing, std::string subject, const InjectionSettings& injection)
      : thing_(thing), subject_(std::move(subject)), injection_(injection) {}

  void add(std::string_view keys, std::string_view what) {
    std::string pointer = fmt::format("/{}", keys);
    std::ranges::replace(pointer, '.', '/');
    found.push_back({std::move(pointer), fmt::format("{} {}", subject_, what)});
  }

  void forbid(std::string_view keys, std::string_view what) {
    if (is_set(at(thing_, keys))) add(keys, what);
  }

  // A field of another type would read as missing here, and so go unchecked.
  void expect(boost::json::kind kind, std::initializer_list<std::string_view> fields) {
    for (const auto keys : fields) {
      const Json& value = at(thing_, keys);
      if (value.is_null() || value.kind() == kind) continue;
      add(keys, fmt::format("needs a {} as its {}",
                            kind == boost::json::kind::array ? "list" : "mapping", keys));
    }
  }

  void check_user() {
    constexpr std::string_view keys = "securityContext.runAsUser";
    const Json& user = at(thing_, keys);
    if (user.is_null()) return;
    if (!user.is_int64() || user.get_int64() < 0 || user.get_int64() > INT32_MAX) {
      add(keys, fmt::format("has runAsUser: {:.40}, which is no user id", json::serialize(user)));
    } else if (user.get_int64() == sidecar_user) {
      add(keys, fmt::format("has runAsUser: {}, which is the sidecar's user; choose another",
                            sidecar_user));
    }
  }

  void check_secret(std::string_view keys, std::string_view name) {
    if (name == ca_secret || name == credentials_secret ||
        std::ranges::count(injection_.secrets, name) > 0)
      add(keys, fmt::format("reads the Secret '{}', which is for the sidecar alone", name));
  }

  void check_secrets(std::string_view list, std::string_view name) {
    for (const Json& item : items_at(thing_, list)) check_secret(list, text_at(item, name));
  }

  // The configuration may hold a password.
  void check_config_map(std::string_view keys, std::string_view name) {
    if (name == "postern-config")
      add(keys, fmt::format("reads the ConfigMap '{}', which is for the sidecar alone", name));
  }

  void check_config_maps(std::string_view list, std::string_view name) {
    for (const Json& item : items_at(thing_, list)) check_config_map(list, text_at(item, name));
  }

  std::vector<Hazard> found;

 private:
  const Json& thing_;
  std::string subject_;
  const InjectionSettings& injection_;
};

void check_mount(const Json& mount, Inspection& inspection) {
  const auto volume = text_at(mount, "name");
  const auto path =
      (std::filesystem::path("/") / text_at(mount, "mountPath") / "").lexically_normal();
  if (volume == trust_volume) return;
  if (is_posterns_volume(volume)) {
    inspection.add("volumeMounts",
                   fmt::format("mounts the volume '{}', which is for the sidecar alone", volume));
  } else if (path == std::filesystem::path(container_trust_folder) / "") {
    inspection.add("volumeMounts", fmt::format("mounts '{}' at {}, where postern's CA goes", volume,
                                               container_trust_folder));
  }
}

void check_variables(const Json& container, Inspection& inspection) {
  inspection.check_secrets("env", "valueFrom.secretKeyRef.name");
  inspection.check_secrets("envFrom", "secretRef.name");
  inspection.check_config_maps("env", "valueFrom.configMapKeyRef.name");
  inspection.check_config_maps("envFrom", "configMapRef.name");
  for (const Json& variable : items_at(container, "env")) {
    const auto volume = text_at(variable, "valueFrom.fileKeyRef.volumeName");
    if (volume == trust_volume || !is_posterns_volume(volume)) continue;
    inspection.add("env",
                   fmt::format("reads the volume '{}', which is for the sidecar alone", volume));
  }
}

void check_use_of_the_nodes_network(const Json& container, Inspection& inspection) {
  for (const char* handler : {"startupProbe", "readinessProbe", "livenessProbe",
                              "lifecycle.postStart", "lifecycle.preStop"}) {
    for (const char* action : {"httpGet", "tcpSocket"}) {
      inspection.forbid(
          fmt::format("{}.{}.host", handler, action),
          fmt::format("names a host in its {}, which the kubelet would call from the node",
                      handler));
    }
  }
  if (std::ranges::any_of(items_at(container, "ports"),
                          [](const Json& port) { return is_set(at(port, "hostPort")); }))
    inspection.add("ports", "has a hostPort, which takes traffic that is meant for the node");
}

// All containers of a pod have the same hosts file and resolv.conf, the sidecar too.
void check_name_resolution(const Json& spec, Inspection& pod) {
  for (const auto& [keys, instead] : {std::pair("hostAliases", "upstream.hosts"),
                                      std::pair("dnsConfig.nameservers", "upstream.resolvers"),
                                      std::pair("dnsConfig.searches", "full names")}) {
    pod.forbid(keys, fmt::format("has {}, which would steer the sidecar's lookups; use {} in "
                                 "postern's files instead",
                                 keys, instead));
  }
  // Kubernetes copies these into resolv.conf unchecked.
  for (const Json& option : items_at(spec, "dnsConfig.options")) {
    const auto text = fmt::format("{}:{}", text_at(option, "name"), text_at(option, "value"));
    if (!is_alnum_or(text, "-_:"))
      pod.add("dnsConfig.options", "has one of its dnsConfig.options that is not a single word");
  }
}

std::vector<Hazard> hazards_of_volume(const Json& volume, const InjectionSettings& injection) {
  const auto name = text_at(volume, "name");
  if (is_posterns_volume(name)) return {};
  Inspection inspection(volume, fmt::format("the volume '{}'", name), injection);
  inspection.forbid("hostPath", "is a hostPath, which opens the node's files and sockets");
  if (!volume.is_object()) return {{"", "a volume must be a mapping"}};
  for (const auto& member : volume.get_object()) {
    const std::string_view kind = member.key();
    if (kind == "name" || kind == "hostPath" || member.value().is_null() ||
        list_has(allowed_volume_kinds, kind))
      continue;
    inspection.add(kind, fmt::format("is of the kind {:.40}, which the node would reach around the "
                                     "sidecar; use a PersistentVolumeClaim",
                                     kind));
  }
  for (const char* keys : {"secret.secretName", "csi.nodePublishSecretRef.name"})
    inspection.check_secret(keys, text_at(volume, keys));
  inspection.check_secrets("projected.sources", "secret.name");
  inspection.check_config_map("configMap.name", text_at(volume, "configMap.name"));
  inspection.check_config_maps("projected.sources", "configMap.name");
  return std::move(inspection.found);
}

}  // namespace

InjectionSettings with_mounted_secrets(const Json& spec, InjectionSettings injection) {
  for (const Json& volume : items_at(spec, "volumes")) {
    const auto secret = text_at(volume, "secret.secretName");
    if (is_posterns_volume(text_at(volume, "name")) && !secret.empty())
      injection.secrets.emplace_back(secret);
  }
  return injection;
}

std::vector<Hazard> hazards_of_container(const Json& container,
                                         const InjectionSettings& injection) {
  if (!container.is_object()) return {{"", "a container must be a mapping"}};
  const auto name = text_at(container, "name");
  Inspection inspection(container, fmt::format("the container '{}'", name), injection);
  inspection.expect(boost::json::kind::object, {"securityContext", "securityContext.capabilities"});
  inspection.expect(boost::json::kind::array,
                    {"env", "envFrom", "volumeMounts", "securityContext.capabilities.drop"});
  if (is_posterns_container(name)) inspection.add("name", "has a name that postern needs");
  inspection.check_user();
  inspection.forbid("securityContext.privileged", "is privileged, and could remove the rules");
  constexpr std::string_view added = "securityContext.capabilities.add";
  inspection.forbid(added, fmt::format("adds the capabilities {:.200}; a confined one has none",
                                       json::serialize(at(container, added))));
  if (text_at(container, "securityContext.procMount") == "Unmasked")
    inspection.add("securityContext.procMount", "has procMount: Unmasked");
  check_variables(container, inspection);
  check_use_of_the_nodes_network(container, inspection);
  for (const Json& mount : items_at(container, "volumeMounts")) check_mount(mount, inspection);
  return std::move(inspection.found);
}

std::vector<Hazard> hazards_of_pod(const Json& spec, const InjectionSettings& injection) {
  const InjectionSettings for_this_pod = with_mounted_secrets(spec, injection);
  Inspection pod(spec, "the pod", for_this_pod);
  pod.expect(boost::json::kind::object, {"securityContext"});
  pod.expect(boost::json::kind::array, {"initContainers", "ephemeralContainers", "volumes"});
  if (items_at(spec, "containers").empty()) pod.add("containers", "needs a list of containers");
  pod.forbid("hostNetwork", "has hostNetwork, so the rules would land on the node");
  pod.forbid("hostPID", "has hostPID, which opens the node's processes");
  pod.forbid("hostIPC", "has hostIPC, which opens the node's shared memory");
  if (text_at(spec, "os.name") == "windows") pod.add("os.name", "is for Windows, and not Linux");
  pod.check_user();
  pod.check_secrets("imagePullSecrets", "name");
  check_name_resolution(spec, pod);
  for (const std::string_view list :
       {"initContainers", "containers", "ephemeralContainers", "volumes"}) {
    const auto& items = items_at(spec, list);
    for (std::size_t index = 0; index < items.size(); ++index) {
      const Json& item = items[index];
      if (list == "initContainers" && is_posterns_container(text_at(item, "name"))) continue;
      const auto inspect = list == "volumes" ? hazards_of_volume : hazards_of_container;
      for (Hazard& one : inspect(item, for_this_pod))
        pod.found.push_back({fmt::format("/{}/{}{}", list, index, one.pointer), one.message});
    }
  }
  return std::move(pod.found);
}

}  // namespace postern::kubernetes
