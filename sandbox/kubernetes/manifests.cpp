#include "sandbox/kubernetes/manifests.hpp"

#include <algorithm>
#include <utility>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "sandbox/kubernetes/confine.hpp"
#include "sandbox/kubernetes/hazards.hpp"
#include "sandbox/kubernetes/manifest_edit.hpp"

namespace postern::kubernetes {
namespace {

// Finds the pods of one document, and confines them. Pointers are from the document's root.
class Injector {
 public:
  explicit Injector(const InjectionSettings& injection) : injection_(injection) {}

  // The items of a PodList or the like may leave out their kind.
  void visit(Json& object, const std::string& pointer = "", std::string_view implied_kind = "") {
    if (object.is_array()) return visit_items(object, pointer, implied_kind);
    const std::string kind(text_at(object, "kind").empty() ? implied_kind
                                                           : text_at(object, "kind"));
    if (kind.empty() || !object.is_object())
      return errors.push_back({pointer, "this is no Kubernetes object, since it has no kind"});
    if (at(object, "items").is_array()) {
      const auto each = std::string_view(kind).substr(0, kind.rfind("List"));
      visit_items(object.get_object()["items"], pointer + "/items", each);
    }
    const auto name = text_at(object, "metadata.name");
    subject_ = name.empty() ? kind : fmt::format("{}/{}", kind, name);
    const char* keys = template_keys_of(kind);
    if (!is_built_in(object) || (kind != "Pod" && keys == nullptr))
      return search(object, pointer, "");
    std::string inner = keys == nullptr ? "/spec" : fmt::format("/{}/spec", keys);
    std::ranges::replace(inner, '.', '/');
    boost::json::error_code missing;
    Json none;
    Json* spec = object.find_pointer(inner, missing);
    confine(spec == nullptr ? none : *spec, pointer + inner);
  }

  std::size_t pods = 0;
  std::vector<Hazard> errors;
  std::vector<Hazard> warnings;

 private:
  static bool is_built_in(const Json& object) {
    return !contains(text_at(object, "apiVersion"), ".");
  }

  void visit_items(Json& items, const std::string& pointer, std::string_view kind) {
    std::size_t index = 0;
    for (Json& item : items.get_array()) visit(item, fmt::format("{}/{}", pointer, index++), kind);
  }

  void confine(Json& spec, const std::string& pointer) {
    ++pods;
    const auto hazards = hazards_of_pod(spec, injection_);
    for (const Hazard& one : hazards) {
      errors.push_back(
          {pointer + one.pointer, fmt::format("{} cannot be confined: {}", subject_, one.message)});
    }
    if (!hazards.empty()) return;
    for (const auto& warning : confine_pod(spec, injection_))
      warnings.push_back({pointer, fmt::format("{}: {}", subject_, warning)});
  }

  // A custom resource has its pods under `template` or a key that ends so, as the built-in kinds
  // do.
  void search(Json& value, const std::string& pointer, std::string_view key) {
    if (value.is_array()) {
      std::size_t index = 0;
      for (Json& item : value.get_array()) search(item, fmt::format("{}/{}", pointer, index++), "");
    }
    if (!value.is_object()) return;
    if (!items_at(value, "spec.containers").empty() &&
        (lowercase(key).ends_with("template") ||
         (text_at(value, "kind") == "Pod" && is_built_in(value))))
      return confine(value.get_object()["spec"], pointer + "/spec");
    if (std::ranges::any_of(items_at(value, "containers"),
                            [](const Json& one) { return !text_at(one, "image").empty(); })) {
      return errors.push_back(
          {pointer + "/containers",
           fmt::format("{} has containers outside a pod template; check its kind, or leave its "
                       "pods to the webhook",
                       subject_)});
    }
    for (auto& member : value.get_object()) {
      const std::string_view name = member.key();
      const bool is_visited = name == "items" && text_at(value, "kind").ends_with("List");
      if (!is_visited && name != "status")
        search(member.value(), fmt::format("{}/{}", pointer, name), name);
    }
  }

  const InjectionSettings& injection_;
  std::string subject_;
};

void require_plain_text(std::string_view text) {
  if (text.size() > max_manifest_bytes) {
    throw ManifestError(
        0, fmt::format("the input is over the limit of {} MiB", max_manifest_bytes >> 20));
  }
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw ManifestError(0, "this is UTF-16; save it with the UTF-8 encoding");
  std::size_t at = 0;
  for (auto line : split(text, '\n')) {
    const std::size_t start = std::exchange(at, at + line.size() + 1);
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!is_utf8(line)) throw ManifestError(start, "this line is not UTF-8 text");
    // kubectl would start a new line at these, where this parser would go on with a comment.
    if (contains(line, "\r") ||
        (contains(line, "#") &&
         (contains(line, "\xc2\x85") || contains(line, "\u2028") || contains(line, "\u2029"))))
      throw ManifestError(start, "this line holds a line break that is neither LF nor CRLF");
    if (std::ranges::any_of(line, [](char c) { return is_control(c) && c != '\t'; }))
      throw ManifestError(start, "this line holds a control character");
  }
}

// The output is read again, also as kubectl merges, so that no flaw in editing leaves a pod open.
void verify(std::string_view output, const ManifestTree& input, const std::vector<Json>& wanted,
            const InjectionSettings& injection) {
  const std::string cannot_edit = "this document's layout cannot be edited in place; reformat it";
  ManifestTree tree;
  try {
    tree = parse_manifests(output);
  } catch (const ManifestError& error) {
    throw ManifestError(0, fmt::format("{} ({})", cannot_edit, error.what()));
  }
  if (tree.documents.size() != wanted.size()) throw ManifestError(0, cannot_edit);
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    const std::size_t place = input.documents[index]->begin;
    if (value_of(*tree.documents[index]) != wanted[index]) throw ManifestError(place, cannot_edit);
    const Json for_kubectl = value_of(*tree.documents[index], Merging::later_wins);
    if (for_kubectl == wanted[index]) continue;
    Json again = for_kubectl;
    Injector injector(injection);
    injector.visit(again);
    if (!injector.errors.empty() || again != for_kubectl) {
      throw ManifestError(place,
                          "kubectl lets a `<<` override the keys above it, which would undo the "
                          "confinement of this document; put each `<<` first in its mapping");
    }
  }
}

}  // namespace

std::optional<std::string> inject_into_manifests(std::string_view text, const std::string& name,
                                                 const InjectionSettings& injection,
                                                 Diagnostics& diagnostics) {
  const std::string_view body = without_byte_order_mark(text);
  std::vector<std::size_t> line_starts{0};
  for (std::size_t at = 0; (at = body.find('\n', at)) < body.size() - 1;)
    line_starts.push_back(++at);
  const auto source_at = [&](std::size_t offset) {
    const auto next = std::ranges::upper_bound(line_starts, offset);
    Source source = source_named(name);
    source.line = static_cast<int>(next - line_starts.begin());
    source.column = static_cast<int>(std::min(offset, body.size()) - *(next - 1) + 1);
    return source;
  };
  try {
    require_plain_text(body);
    const ManifestTree tree = parse_manifests(body);
    if (tree.documents.empty()) throw ManifestError(0, "there is no manifest in the input");
    std::vector<Json> wanted;
    std::vector<std::pair<std::size_t, std::string>> warnings;
    std::size_t pods = 0;
    for (const Node* document : tree.documents) {
      Injector injector(injection);
      injector.visit(wanted.emplace_back(value_of(*document)));
      pods += injector.pods;
      for (const Hazard& one : injector.errors)
        diagnostics.error(source_at(offset_of(*document, one.pointer)), one.message);
      for (const Hazard& one : injector.warnings)
        warnings.emplace_back(offset_of(*document, one.pointer), one.message);
    }
    if (diagnostics.errors() > 0) return std::nullopt;
    if (pods == 0) diagnostics.warn(source_at(0), "there is no pod here, so nothing is changed");
    const std::string output = with_values(body, tree, wanted);
    verify(output, tree, wanted, injection);
    for (const auto& [offset, message] : warnings) diagnostics.warn(source_at(offset), message);
    return std::string(text.substr(0, text.size() - body.size())) + output;
  } catch (const ManifestError& error) {
    diagnostics.error(source_at(error.offset), error.what());
    return std::nullopt;
  }
}

}  // namespace postern::kubernetes
