#include "advisor/suggest/splice.hpp"

#include "base/text.hpp"
#include "config/yaml_edit.hpp"

namespace postern::suggest {
namespace {

void add_rules(YamlEditor& editor, const Endpoint& endpoint, const std::set<std::string>& rules) {
  const YamlNode* written = editor.map_at(endpoint.source);
  if (written == nullptr) return;
  std::vector<std::string> items;
  for (const auto& rule : rules) items.push_back("{allow: " + rule + "}");
  if (const auto* list = member_of(*written, "rules")) return editor.add_items(*list, items);

  // A preset cannot stand beside rules, so it is spelled out.
  for (const Rule& rule : endpoint.allow) {
    if (rule.graphql)
      items.insert(items.begin(), rule.graphql->type == OperationType::query
                                      ? "{allow: {operation_type: query}}"
                                      : "{allow: {operation_type: mutation}}");
  }
  const auto member = "rules: [" + join(items, ", ") + "]";
  if (const auto* access = member_of(*written, "access")) return editor.replace(*access, member);
  editor.prepend_member(*written, member);
}

// The result may be invalid, as when an entry conflicts with another.
std::string splice(const std::string& text, const Draft& draft) {
  if (draft.entries.empty() && draft.rules.empty()) return text;
  std::map<const Endpoint*, std::set<std::string>> rules;
  for (const auto& addition : draft.rules)
    rules[addition.endpoint].insert(addition.rules.begin(), addition.rules.end());
  YamlEditor editor(text);
  for (const auto& [endpoint, all] : rules) add_rules(editor, *endpoint, all);
  std::string entries;
  for (const auto& entry : draft.entries) entries += entry.text;
  return with_yaml_members(std::move(editor).result(), {"network_policies"}, entries);
}

// The first error that the draft would bring, if there is one.
std::optional<std::string> fault_in(std::vector<PolicyText> files, const Draft& draft) {
  for (const NewRules& addition : draft.rules) {
    if (*addition.endpoint->source.file != *source_named(files.back().name).file)
      return "its endpoint is in another file, at " + location_of(addition.endpoint->source);
  }
  Diagnostics diagnostics;
  try {
    files.back().text = splice(files.back().text, draft);
    parse_policy(files, diagnostics);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  for (const auto& diagnostic : diagnostics.sorted()) {
    if (diagnostic.severity == Diagnostic::Severity::error) return diagnostic.message;
  }
  return std::nullopt;
}

// Finds what would make the policy invalid by halving, since each try reads all of it again.
class Sieve {
 public:
  Sieve(const std::vector<PolicyText>& files, Needs& needs) : files_(files), needs_(needs) {}

  template <class Item>
  void add(std::vector<Item>& kept_items, std::span<const Item> items) {
    if (items.empty()) return;
    if (tries_left_ == 0) {
      for (const Item& item : items)
        needs_.note(place_of(item), "it was not tried, since so much else must be added by hand");
      return;
    }
    --tries_left_;
    kept_items.insert(kept_items.end(), items.begin(), items.end());
    const auto fault = fault_in(files_, kept);
    if (!fault) return;
    kept_items.resize(kept_items.size() - items.size());
    if (items.size() == 1)
      return needs_.note(place_of(items[0]), "what it needs must be added by hand: " + *fault);
    add(kept_items, items.first(items.size() / 2));
    add(kept_items, items.subspan(items.size() / 2));
  }

  Draft kept;

 private:
  static Authority place_of(const NewEntry& entry) { return entry.authority; }
  static Authority place_of(const NewRules& rules) {
    return {rules.endpoint->host, rules.endpoint->ports.front()};
  }

  const std::vector<PolicyText>& files_;
  Needs& needs_;
  int tries_left_ = 200;
};

}  // namespace

std::string extend(const std::vector<PolicyText>& files, const Draft& whole, Needs& needs) {
  const std::string& text = files.back().text;
  if (!fault_in(files, whole)) return splice(text, whole);
  Sieve sieve(files, needs);
  sieve.add(sieve.kept.entries, std::span(whole.entries));
  sieve.add(sieve.kept.rules, std::span(whole.rules));
  return splice(text, sieve.kept);
}

}  // namespace postern::suggest
