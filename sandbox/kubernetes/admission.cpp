#include "sandbox/kubernetes/admission.hpp"

#include <algorithm>
#include <stdexcept>

#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/json/write.hpp"
#include "base/text.hpp"
#include "sandbox/kubernetes/confine.hpp"
#include "sandbox/kubernetes/hazards.hpp"

namespace postern::kubernetes {
namespace {

using boost::json::array;
using boost::json::object;

constexpr std::size_t max_review_depth = 256;
// In the lists of a pod that are searched for each item of another.
constexpr std::size_t max_compared_items = 1000;

void refuse(const std::vector<Hazard>& hazards) {
  std::vector<std::string> messages;
  messages.reserve(hazards.size());
  for (const Hazard& hazard : hazards) messages.push_back(hazard.message);
  if (!messages.empty()) throw std::runtime_error(join(messages, "; "));
}

// Whether `whole` has all of `part`. The API server adds defaults, and other plugins add to lists.
bool includes(const Json& whole, const Json& part) {
  if (whole.is_object() && part.is_object()) {
    return std::ranges::all_of(part.get_object(), [&](const auto& member) {
      const Json* own = whole.get_object().if_contains(member.key());
      return own != nullptr && includes(*own, member.value());
    });
  }
  if (!whole.is_array() || !part.is_array()) return whole == part;
  const Json* next = whole.get_array().begin();
  const Json* end = whole.get_array().end();
  return std::ranges::all_of(part.get_array(), [&](const Json& item) {
    next = std::find_if(next, end, [&](const Json& own) { return includes(own, item); });
    if (next == end) return false;
    ++next;
    return true;
  });
}

bool is_labelled(const Json& owner) {
  return text_at(owner, "metadata.labels.postern") == "enabled";
}

const Json* named(const array& items, std::string_view name) {
  const Json* found = std::find_if(items.begin(), items.end(),
                                   [&](const Json& one) { return text_at(one, "name") == name; });
  return found == items.end() ? nullptr : found;
}

// One request. A refusal is a std::runtime_error.
class Review {
 public:
  Review(const Json& request, AdmissionPhase phase, const AdmissionSettings& settings)
      : request_(request),
        object_(at(request, "object")),
        old_(at(request, "oldObject")),
        phase_(phase),
        injection_(settings.injection) {
    if (!settings.namespaces) return;
    const auto found = settings.namespaces->find(text_at(request, "namespace"));
    injection_.has_files = found != settings.namespaces->end();
    if (injection_.has_files) {
      injection_.secrets.insert(injection_.secrets.end(), found->second.begin(),
                                found->second.end());
    } else {
      injection_.secrets.clear();
    }
  }

  void decide() {
    const auto operation = text_at(request_, "operation");
    if (operation == "DELETE" || operation == "CONNECT") return;
    auto kind = text_at(request_, "kind.kind");
    if (kind.empty()) kind = text_at(object_, "kind");
    if (const char* keys = template_keys_of(kind)) return label_template(keys);
    if (kind != "Pod" || !at(object_, "spec").is_object())
      throw std::runtime_error("the request holds no pod");
    for (const char* list : {"spec.ephemeralContainers", "spec.initContainers", "spec.volumes"}) {
      if (items_at(object_, list).size() > max_compared_items)
        throw std::runtime_error(
            fmt::format("{} is over the limit of {}", list, max_compared_items));
    }
    if (text_at(request_, "subResource") == "ephemeralcontainers") return add_ephemeral();
    if (operation == "UPDATE") return update_pod();
    create_pod();
  }

  array patch;
  std::vector<std::string> warnings;

 private:
  void set(std::string_view path, const Json& given, Json wanted) {
    if (phase_ == AdmissionPhase::validate ? includes(given, wanted) : given == wanted) return;
    if (phase_ == AdmissionPhase::validate)
      throw std::runtime_error("the sidecar is missing, or another webhook has changed it");
    patch.push_back(object{
        {"op", given.is_null() ? "add" : "replace"}, {"path", path}, {"value", std::move(wanted)}});
  }

  void create_pod() {
    const Json& given = at(object_, "spec");
    refuse(hazards_of_pod(given, injection_));
    Json spec = given;
    warnings = confine_pod(spec, injection_);
    set("/spec", given, std::move(spec));
    if (injection_.has_files || phase_ == AdmissionPhase::validate) return;
    warnings.push_back(fmt::format("no team has the namespace '{}', so everything will be denied",
                                   text_at(request_, "namespace")));
  }

  void add_ephemeral() {
    const Json& spec = at(object_, "spec");
    const array& volumes = items_at(spec, "volumes");
    if (named(items_at(spec, "initContainers"), rules_name) == nullptr && !is_labelled(object_)) {
      // It was started before its namespace had the label. Nothing here can confine it.
      for (const Json& container : items_at(spec, "ephemeralContainers"))
        refuse(hazards_of_container(container, injection_));
      return;
    }
    injection_.has_files = named(volumes, "postern-config") != nullptr;
    injection_ = with_mounted_secrets(spec, injection_);
    const array& containers = items_at(spec, "ephemeralContainers");
    for (std::size_t index = 0; index < containers.size(); ++index) {
      const Json& given = containers[index];
      if (named(items_at(old_, "spec.ephemeralContainers"), text_at(given, "name")) != nullptr)
        continue;
      refuse(hazards_of_container(given, injection_));
      Json container = given;
      confine_ephemeral_container(container, spec, injection_);
      set(fmt::format("/spec/ephemeralContainers/{}", index), given, std::move(container));
    }
  }

  void update_pod() const {
    const array& before = items_at(old_, "spec.initContainers");
    if (is_labelled(object_) && !is_labelled(old_) && named(before, rules_name) == nullptr)
      throw std::runtime_error("a running pod cannot be given the sidecar; create it anew");
    for (const Json& container : items_at(object_, "spec.initContainers")) {
      const auto name = text_at(container, "name");
      const Json* earlier = named(before, name);
      const auto image = text_at(container, "image");
      if (is_posterns_container(name) && earlier != nullptr && image != injection_.image &&
          image != text_at(*earlier, "image"))
        throw std::runtime_error(fmt::format("the image of '{}' may not be changed", name));
    }
  }

  // The label of a Job or the like does not reach its pods unless its template has it too.
  void label_template(std::string_view keys) {
    const Json& given = at(object_, keys);
    if (!at(object_, "metadata.deletionTimestamp").is_null()) return;
    if (is_labelled(old_) && !is_labelled(object_)) return;
    if (is_labelled(given) && given == at(old_, keys)) return;
    refuse(hazards_of_pod(at(given, "spec"), injection_));
    Json labelled = given;
    make_object(labelled, "metadata.labels")["postern"] = "enabled";
    std::string path = fmt::format("/{}/metadata", keys);
    std::ranges::replace(path, '.', '/');
    set(path, at(given, "metadata"), at(labelled, "metadata"));
  }

  const Json& request_;
  const Json& object_;
  const Json& old_;
  AdmissionPhase phase_;
  InjectionSettings injection_;
};

}  // namespace

std::optional<std::string> answer_review(std::string_view review, AdmissionPhase phase,
                                         const AdmissionSettings& settings) {
  boost::json::error_code error;
  boost::json::parse_options options;
  options.max_depth = max_review_depth;
  const Json root = boost::json::parse(review, error, {}, options);
  if (error || text_at(root, "request.uid").empty()) return std::nullopt;

  object response{{"uid", text_at(root, "request.uid")}, {"allowed", true}};
  try {
    Review one(at(root, "request"), phase, settings);
    one.decide();
    if (!one.patch.empty()) {
      response["patchType"] = "JSONPatch";
      response["patch"] = base64(json::serialize(one.patch));
    }
    array warnings;
    for (const auto& warning : one.warnings)
      warnings.emplace_back("postern: " + printable(warning));
    if (!warnings.empty()) response["warnings"] = std::move(warnings);
  } catch (const std::exception& refusal) {
    response["allowed"] = false;
    response["status"] = object{
        {"code", 403}, {"message", "postern cannot confine this: " + printable(refusal.what())}};
  }
  return json::serialize(object{{"apiVersion", "admission.k8s.io/v1"},
                                {"kind", "AdmissionReview"},
                                {"response", std::move(response)}});
}

}  // namespace postern::kubernetes
