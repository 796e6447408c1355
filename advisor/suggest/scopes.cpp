#include "advisor/suggest/scopes.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

#include "advisor/suggest/literal.hpp"
#include "advisor/suggest/splice.hpp"
#include "base/text.hpp"
#include "config/yaml_edit.hpp"
#include "policy/quiet.hpp"

namespace postern::suggest {
namespace {

using approvals::Question;
using approvals::Scope;

[[noreturn]] void refuse(std::string_view why) { throw std::runtime_error(std::string(why)); }

std::pair<std::string, std::string> verb_and_name(std::string_view item) {
  const auto [verb, name] = cut(item, ' ');
  return {percent_decode(verb).value_or(""), percent_decode(name).value_or("")};
}

std::vector<std::string> limits_in(const Question& question) {
  std::vector<std::string> limits;
  for (const std::string& topic : question.topics) {
    if (approvals::is_of_kind(topic, Denial::Kind::limit))
      limits.emplace_back(cut(topic, ':').second);
  }
  return limits;
}

void add_operations(const Scope& scope, Need& need) {
  if (has_glob_syntax(scope.path)) refuse("no endpoint can name that path");
  Service& service = need.services[scope.path];
  service.protocol = scope.protocol == "mcp"        ? Protocol::mcp
                     : scope.protocol == "json-rpc" ? Protocol::json_rpc
                     : scope.protocol == "graphql"  ? Protocol::graphql
                                                    : Protocol::websocket;
  if (scope.operations.empty()) service.calls[scope.method];
  for (const std::string& item : scope.operations) {
    service.wants_all |= item == approvals::any_operation;
    if (item.starts_with('(')) continue;
    const auto [verb, name] = verb_and_name(item);
    const bool needs_name = verb == "tools/call" || verb == "prompts/get";
    if (has_glob_syntax(verb + name) || printable(verb + name) != verb + name ||
        (needs_name && name.empty() && service.protocol == Protocol::mcp))
      refuse("no rule can name that operation");
    auto& names = service.calls[verb];
    if (!name.empty()) names.insert(name);
  }
}

void add_scope(const Scope& scope, Need& need) {
  if (scope.method == approvals::tunnel_method) {
    need.wants_raw_bytes = true;
  } else if (scope.protocol == "git" && is_push(scope.path, {})) {
    auto& refs = need.pushes[scope.path];
    for (const std::string& item : scope.operations) {
      const auto [verb, ref] = verb_and_name(item);
      if (verb != "push") refuse("deleting a ref takes git.push.delete, which is for every ref");
      refs.insert(ref);
    }
  } else if (list_has("rest,git", scope.protocol)) {
    const std::string glob = scope.is_glob ? scope.path : glob_for(scope.path);
    const bool has_slash = contains(scope.path, "%2F");
    need.chosen.emplace_back(
        scope.method, PathSet::Pattern{glob, scope.is_glob, has_slash, scope.path, false, true});
  } else {
    add_operations(scope, need);
  }
}

// A new entry for another binary would be free of the limits of those that are there.
void check_no_limit_is_lost(const Policy& policy, const Scope& scope) {
  const Authority authority{scope.host, scope.port};
  const auto listed = listing_of(policy, authority);
  if (!listed) return;
  const Caller caller{
      .identity = scope.binary.empty() ? Caller::Identity::unknown : Caller::Identity::known,
      .binary = scope.binary,
      .meets_every_pin = true};
  const auto own = admit(policy, caller, authority);
  const bool is_plain = !scope.is_glob && scope.method != "*" && scope.protocol == "rest";
  for (const Endpoint* endpoint : listed->endpoints) {
    if (own && std::ranges::count(own->endpoints, endpoint) > 0) continue;
    const auto could_fit = [&](const Rule& rule) {
      if (!rule.http) return !is_plain;
      if (scope.method != "*" && !fits_method(*rule.http, scope.method)) return false;
      return scope.is_glob || !rule.http->path || rule.http->path->matches(scope.path);
    };
    const bool limits_push = endpoint->git_push && is_push(scope.path, {});
    const bool opens_all = std::ranges::count(scope.operations, approvals::any_operation) > 0 &&
                           endpoint->protocol == Protocol::mcp;
    if (limits_push || opens_all || std::ranges::any_of(endpoint->deny, could_fit) ||
        std::ranges::any_of(endpoint->ask, could_fit)) {
      refuse(fmt::format("a new entry would be free of the limits of the entry {}; add to that one",
                         endpoint->entry->key));
    }
  }
}

std::size_t file_of(const std::vector<PolicyText>& files, const Endpoint& endpoint) {
  const auto found = std::ranges::find_if(files, [&](const PolicyText& file) {
    return *source_named(file.name).file == *endpoint.source.file;
  });
  if (found == files.end()) refuse("its endpoint is in no file of the policy");
  return found - files.begin();
}

void check_valid(std::vector<PolicyText> files, const RuleChange& change) {
  files[change.file].text = change.text;
  Diagnostics diagnostics;
  if (!parse_policy(files, diagnostics)) refuse("the policy cannot be edited as it is written");
}

// Adds the refs to each `git.push` that lacks them.
RuleChange change_for_refs(const std::vector<PolicyText>& files, const Policy& policy,
                           const Question& question) {
  const auto admitted = admit(policy,
                              {.identity = Caller::Identity::known,
                               .binary = question.binary,
                               .ancestors = question.ancestors,
                               .meets_every_pin = true},
                              {question.host, question.port});
  if (!admitted || question.has(Denial::Kind::rule))
    refuse("the push lacks both a rule and a place under git.push.refs");
  std::optional<RuleChange> change;
  for (const Endpoint* guard : select_endpoint(*admitted, question.path, true).covering) {
    if (!guard->git_push || !judge_http({guard, {guard}}, {"POST", question.path}).passes())
      continue;
    std::vector<std::string> refs;
    for (const std::string& limit : limits_in(question)) {
      const auto [verb, ref] = cut(limit, ' ');
      if (verb != "push" || guard->git_push->own_branches)
        refuse("it is not git.push.refs alone that refuses it");
      if (!guard->git_push->refs.matches(ref)) refs.push_back(yaml_scalar(glob_for(ref)));
    }
    if (refs.empty()) continue;
    if (change) refuse("the git.push of more than one endpoint refuses it");
    const std::size_t file = file_of(files, *guard);
    YamlEditor editor(files[file].text);
    const YamlNode* node = editor.map_at(guard->source);
    const YamlNode::Member* member = nullptr;
    for (const std::string_view key : {"git", "push", "refs"}) {
      member = node == nullptr ? nullptr : member_of(*node, key);
      node = member == nullptr ? nullptr : member->value;
    }
    if (member == nullptr) refuse("its git.push has no list of refs");
    editor.add_items(*member, refs);
    change = {fmt::format("# In the entry {}:\ngit: {{push: {{refs: [..., {}]}}}}\n",
                          printable(guard->entry->key), join(refs, ", ")),
              file, std::move(editor).result()};
  }
  if (!change) refuse("no endpoint that allows the push has a git.push that lacks these refs");
  check_valid(files, *change);
  return *change;
}

void check_can_be_a_rule(const Question& question) {
  if (question.is_once_only()) refuse("it can be allowed only once");
  if (question.has(Denial::Kind::ask)) refuse("an ask rule is there to have it asked each time");
  if (question.scopes.empty()) refuse("a rule for it would allow other arguments too");
}

}  // namespace

RuleChange change_for(const std::vector<PolicyText>& files, const Policy& policy,
                      const Question& question, bool with_text) {
  check_can_be_a_rule(question);
  if (files.empty()) refuse("the workload has no policy file of its own");
  if (question.has(Denial::Kind::limit)) return change_for_refs(files, policy, question);
  Needs needs(policy, nullptr);
  needs.is_chosen = true;
  for (const Scope& scope : question.scopes) {
    check_no_limit_is_lost(policy, scope);
    add_scope(scope, needs.of({scope.binary, {scope.host, scope.port}}));
  }
  const Draft whole = draft(policy, needs);
  RuleChange change{.file = files.size() - 1};
  for (const NewEntry& entry : whole.entries) change.rule += entry.text;
  for (const NewRules& addition : whole.rules) {
    change.file = file_of(files, *addition.endpoint);
    change.rule += fmt::format("# In the entry {}:\n", printable(addition.endpoint->entry->key));
    for (const std::string& rule : addition.rules) change.rule += "- allow: " + rule + "\n";
  }
  if (with_text && !change.rule.empty()) {
    std::vector<PolicyText> reordered = files;
    std::swap(reordered[change.file], reordered.back());
    change.text = extend(reordered, whole, needs);
  }
  if (!needs.notes().empty()) refuse(*needs.notes().begin());
  if (change.rule.empty()) refuse("the policy has such a rule already");
  return change;
}

RuleChange change_for_model_calls(const std::string& config, const Question& question) {
  check_can_be_a_rule(question);
  RuleChange change{.rule = "# In the configuration:\ninference:\n", .file = 0, .text = config};
  const auto add = [&](std::string_view key, const std::vector<std::string>& items) {
    if (items.empty()) return;
    change.text = with_yaml_items(change.text, {"inference", key}, items);
    change.rule += fmt::format("  {}: [..., {}]\n", key, join(items, ", "));
  };
  if (question.has(Denial::Kind::entry)) {
    if (question.binary.empty()) refuse("the caller is unknown");
    add("binaries", {yaml_scalar(binary_pattern_for(question.binary))});
  }
  std::vector<std::string> tools;
  for (const std::string& limit : limits_in(question))
    tools.push_back(yaml_scalar(cut(limit, ' ').second));
  add("allow_tools", tools);
  return change;
}

}  // namespace postern::suggest
