#include "sandbox/kubernetes/confine.hpp"

#include <algorithm>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "sandbox/environment.hpp"

namespace postern::kubernetes {
namespace {

using boost::json::array;
using boost::json::object;

constexpr std::string_view token_folder = "/var/run/secrets/kubernetes.io/serviceaccount";

template <class Items>
auto find_by(Items& items, std::string_view keys, std::string_view text) {
  return std::find_if(items.begin(), items.end(),
                      [&](const Json& item) { return text_at(item, keys) == text; });
}

bool names_user(const Json& owner) { return !at(owner, "securityContext.runAsUser").is_null(); }

void add_variables(Json& container, const InjectionSettings& injection) {
  if (injection.has_files) {
    array& sources = make_list(container, "envFrom");
    if (find_by(sources, "configMapRef.name", "postern-env") == sources.end())
      sources.push_back(object{{"configMapRef", object{{"name", "postern-env"}}}});
    return;
  }
  array& variables = make_list(container, "env");
  for (const auto& [name, value] : trust_environment(container_trust_folder)) {
    if (find_by(variables, "name", name) == variables.end())
      variables.push_back(object{{"name", name}, {"value", value}});
  }
}

void confine_container(Json& container, const InjectionSettings& injection) {
  object& context = make_object(container, "securityContext");
  context["privileged"] = false;
  context["allowPrivilegeEscalation"] = false;
  make_object(container, "securityContext.capabilities");
  array& dropped = make_list(context["capabilities"], "drop");
  if (std::find(dropped.begin(), dropped.end(), Json("ALL")) == dropped.end())
    dropped.emplace_back("ALL");

  array& mounts = make_list(container, "volumeMounts");
  bool has_trust = false;
  for (Json& mount : mounts) {
    if (text_at(mount, "name") != trust_volume) continue;
    mount.get_object()["readOnly"] = true;
    has_trust |= text_at(mount, "mountPath") == container_trust_folder;
  }
  if (!has_trust) {
    mounts.push_back(
        object{{"name", trust_volume}, {"mountPath", container_trust_folder}, {"readOnly", true}});
  }
  add_variables(container, injection);
}

// Keeps the two things that are the cluster's to decide: the resources, which a LimitRange fills
// in, and the service account's token.
Json in_place_of_earlier(Json made, const array& earlier) {
  const auto* old = find_by(earlier, "name", text_at(made, "name"));
  if (old == earlier.end()) return made;
  if (at(*old, "resources").is_object()) made.get_object()["resources"] = at(*old, "resources");
  const array& mounts = items_at(*old, "volumeMounts");
  if (const auto* token = find_by(mounts, "mountPath", token_folder); token != mounts.end())
    make_list(made, "volumeMounts").push_back(*token);
  return made;
}

void add_containers(Json& spec, const InjectionSettings& injection) {
  array& earlier = make_list(spec, "initContainers");
  array all{in_place_of_earlier(rules_container(injection), earlier),
            in_place_of_earlier(sidecar_container(injection), earlier)};
  for (const Json& own : earlier) {
    if (!is_posterns_container(text_at(own, "name"))) all.push_back(own);
  }
  earlier = std::move(all);
}

void add_volumes(Json& spec, const InjectionSettings& injection) {
  array missing = sidecar_volumes(injection);
  array all;
  for (const Json& volume : items_at(spec, "volumes")) {
    const auto name = text_at(volume, "name");
    if (!is_posterns_volume(name)) {
      all.push_back(volume);
    } else if (const auto* ours = find_by(missing, "name", name); ours != missing.end()) {
      all.push_back(*ours);
      missing.erase(ours);
    }
  }
  all.insert(all.end(), missing.begin(), missing.end());
  make_list(spec, "volumes") = std::move(all);
}

}  // namespace

std::vector<std::string> confine_pod(Json& spec, const InjectionSettings& injection) {
  std::vector<std::string> warnings;
  for (const std::string_view list : {"initContainers", "containers", "ephemeralContainers"}) {
    if (items_at(spec, list).empty()) continue;
    for (Json& container : make_list(spec, list)) {
      const std::string name(text_at(container, "name"));
      if (is_posterns_container(name)) {
        const array& arguments = items_at(container, "args");
        if (std::find(arguments.begin(), arguments.end(), Json("--sidecar")) == arguments.end())
          warnings.push_back(fmt::format("the container '{}' is replaced by postern's own", name));
        continue;
      }
      if (!names_user(spec) && !names_user(container)) {
        warnings.push_back(
            fmt::format("the container '{}' sets no runAsUser, so it will run as user {}", name,
                        injection.default_user));
      }
      if (at(container, "securityContext.allowPrivilegeEscalation") == Json(true)) {
        warnings.push_back(fmt::format("the container '{}' loses allowPrivilegeEscalation", name));
      }
      confine_container(container, injection);
    }
  }
  // Otherwise an image would choose, and it could choose the sidecar's.
  if (!names_user(spec)) make_object(spec, "securityContext")["runAsUser"] = injection.default_user;
  spec.get_object()["shareProcessNamespace"] = true;
  add_containers(spec, injection);
  add_volumes(spec, injection);
  return warnings;
}

void confine_ephemeral_container(Json& container, const Json& spec,
                                 const InjectionSettings& injection) {
  confine_container(container, injection);
  if (!names_user(container) &&
      (!names_user(spec) || at(spec, "securityContext.runAsUser") == Json(sidecar_user)))
    make_object(container, "securityContext")["runAsUser"] = injection.default_user;
}

const char* template_keys_of(std::string_view kind) {
  if (kind == "CronJob") return "spec.jobTemplate.spec.template";
  if (kind == "PodTemplate") return "template";
  return list_has("Deployment,StatefulSet,DaemonSet,ReplicaSet,ReplicationController,Job", kind)
             ? "spec.template"
             : nullptr;
}

}  // namespace postern::kubernetes
