#include "filters/inference/tools.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/http/escape.hpp"
#include "filters/inference/keys.hpp"
#include "filters/inference/tool_types.hpp"
#include "filters/inference/urls.hpp"

namespace postern::inference {
namespace {

using json::could_mean;

constexpr std::size_t max_removals = 256;
constexpr std::size_t max_other_models = 64;
constexpr std::size_t max_wanted = 16;
constexpr std::size_t max_name_bytes = 100;
constexpr std::string_view runs_tool = "the provider would run the tool";

bool names(const Matcher& globs, std::string_view tool) {
  if (globs.any.empty()) return false;
  const std::string name = lowercase(trim(cut(tool, '\0').first));
  return globs.matches(name) || globs.matches(without_date(name)) ||
         (name == "mcp_toolset" && globs.matches("mcp"));
}

class Search {
 public:
  Search(ModelApi api, const ToolRules& rules, bool may_remove)
      : api_(api), rules_(rules), may_remove_(may_remove) {}

  void in_body(json::Value body) {
    for_members(body, [&](std::string_view key, json::Value value) {
      if (could_mean(key, "tools")) return in_tools(value);
      if (could_mean_any(key, {"additionalModelRequestFields", "extra_body", "toolConfig", "google",
                               "converse", "invokeModel"})) {
        return in_body(value);
      }
      // Bedrock's count-tokens wraps the call whose tokens it counts.
      if (api_ == ModelApi::aws_bedrock_invoke && value.is_object() && could_mean(key, "input"))
        return in_body(value);
      if (path_.size() == 3 && could_mean(key, "body")) return in_encoded_body(value.text());
      if (const auto tool = tool_of_option({key, value}); !tool.empty()) {
        if (!in_option(tool, key, value) || tool != "stored_prompt") return;
      }
      if (could_mean_any(key, {"input", "messages", "system", "instructions"}))
        in_conversation(value, 0);
      if (has_url_to_fetch({key, value}))
        refuse(
            judge_tool("url_fetch", "the provider would fetch a URL in the content, as", rules_));
    });
    if (!verdict.removed.empty()) remove_what_is_left_dangling(body);
  }

  ToolVerdict verdict;

 private:
  template <class Range, class Visit>
  void for_each(const Range& range, const Visit& visit) {
    if (range.empty()) return;
    if (path_.size() > max_depth) return refuse(malformed("the body nests more than 1024 deep"));
    path_.push_back(0);
    for (const auto one : range) {
      if (verdict.refusal) break;
      visit(one);
      ++path_.back();
    }
    path_.pop_back();
  }

  template <class Visit>
  void for_members(json::Value object, const Visit& visit) {
    for_each(object.members(), [&](json::Member member) { visit(member.key, member.value); });
  }

  void in_encoded_body(std::string_view encoded) {
    const auto document = json::Document::parse(base64_decode(encoded).value_or(""));
    if (!document || is_encoded_) return refuse(malformed("the inner body is not JSON in base64"));
    Search inner(api_, rules_, false);
    inner.is_encoded_ = true;
    inner.in_body(document->root());
    refuse(std::move(inner.verdict.refusal));
  }

  // False if it is not allowed.
  bool in_option(std::string_view tool, std::string_view key, json::Value value) {
    auto refusal =
        judge_tool(tool, fmt::format("'{:.40}' would have the provider use", key), rules_);
    if (!refusal) {
      if (tool != "fallbacks") return true;
      for (const json::Value item : value.items()) note_model(item);
      return true;
    }
    // Without its prompt, it would be another call.
    if (tool == "stored_prompt") refuse(refusal);
    remove_or_refuse(tool, path_.size(), std::move(*refusal));
    return false;
  }

  // Tools can also be added in the middle of a conversation. The arguments of past tool calls are
  // data, and are not entered. `block` is the length of the path to the content block around.
  void in_conversation(json::Value part, std::size_t block) {
    for_each(part.items(), [&](json::Value item) { in_conversation(item, path_.size()); });
    for_members(part, [&](std::string_view key, json::Value value) {
      if (could_mean(key, "tools")) in_tools(value);
      if (could_mean(key, "definition")) in_tool(value, block == 0 ? path_.size() : block);
      if (could_mean_any(key, {"content", "tool", "tool_changes"})) in_conversation(value, block);
    });
  }

  void in_tools(json::Value tools) {
    if (tools.is_array()) {
      for_each(tools.items(), [&](json::Value tool) { in_tools(tool); });
    } else if (!tools.is_null()) {
      in_tool(tools, path_.size());
    }
  }

  // `removable` is the length of the path to what goes if the tool does.
  void in_tool(json::Value tool, std::size_t removable) {
    std::string_view name;
    if (auto refusal = judge_declaration(tool, name)) {
      remove_or_refuse(name, removable, std::move(*refusal));
      if (!verdict.refusal) gone_.insert({name, tool["name"].text()});
      return;
    }
    if (sole(tool, "type").text().starts_with("advisor")) note_model(tool);
    for_members(tool, [&](std::string_view key, json::Value value) {
      if (could_mean(key, "tools")) in_tools(value);
    });
  }

  // `name` becomes that of the last tool that was judged.
  std::optional<Refusal> judge_declaration(json::Value tool, std::string_view& name) const {
    const auto judge = [&](std::string_view found) {
      name = found.empty() ? "unknown" : found;
      return judge_tool(name, runs_tool, rules_);
    };
    bool is_known = false;
    bool is_built_in = false;
    for (const auto [key, value] : tool.members()) {
      std::optional<Refusal> refusal;
      if (could_mean(key, "type") && !value.is_null()) {
        is_known = true;
        if (is_one_of(value.text(), {"function", "custom", "namespace"})) continue;
        is_built_in = true;
        name = value.text();
        refusal = is_run_by_client(name, tool) ? check_denied(name, rules_) : judge(name);
      } else if (could_mean(key, "systemTool")) {
        is_known = true;
        refusal = judge(sole(value, "name").text());
      } else if (could_mean_any(key, {"googleSearch", "google_search", "urlContext", "url_context",
                                      "codeExecution", "code_execution", "googleSearchRetrieval",
                                      "enterpriseWebSearch", "googleMaps", "retrieval"})) {
        is_known = true;
        refusal = judge(key);
      }
      if (refusal) return refusal;
      is_known |= is_one_of(key, {"name", "function", "toolSpec", "cachePoint"});
    }
    if (!is_known)
      return judge(tool.members().empty() ? tool.text() : (*tool.members().begin()).key);
    // A name can deny a tool, but never allow one: the provider goes by the type.
    for (const auto [key, value] : tool.members()) {
      if (!is_built_in || !could_mean(key, "name")) continue;
      if (auto refusal = check_denied(value.text(), rules_)) return refusal;
    }
    return std::nullopt;
  }

  void note_model(json::Value named) {
    if (named.is_string()) verdict.other_models.emplace(named.text());
    for (const auto [key, value] : named.members()) {
      if (could_mean(key, "model") && verdict.other_models.size() <= max_other_models)
        verdict.other_models.emplace(value.text());
    }
    if (verdict.other_models.size() > max_other_models)
      refuse(malformed("the body names more than 64 other models"));
  }

  // Providers refuse a choice of a tool that is not declared, and some an empty list of tools.
  void remove_what_is_left_dangling(json::Value body) {
    bool is_emptied = false;
    for_members(body, [&](std::string_view key, json::Value value) {
      if (key != "tools" || value.items().empty()) return;
      is_emptied = true;
      for_each(value.items(), [&](json::Value tool) {
        is_emptied &= tool["cachePoint"] || verdict.removals.changes.contains(path_);
      });
    });
    const bool needs_a_tool = api_ == ModelApi::openai_chat_completions;
    if (is_emptied && api_ == ModelApi::aws_bedrock_invoke && !path_.empty()) return remove(path_);
    for_members(body, [&](std::string_view key, json::Value value) {
      if (is_emptied && needs_a_tool && is_one_of(key, {"tools", "parallel_tool_calls"}))
        remove(path_);
      if (!is_one_of(key, {"tool_choice", "toolChoice"})) return;
      if (is_emptied || is_gone(value) || is_gone(value["tool"])) return remove(path_);
      for_members(value, [&](std::string_view /*key*/, json::Value list) {
        for_each(list.items(), [&](json::Value tool) {
          if (is_gone(tool)) remove(path_);
        });
      });
    });
  }

  bool is_gone(json::Value choice) const {
    const std::string_view type = choice["type"].text();
    const std::string_view name = type.empty() || type == "tool" ? choice["name"].text() : type;
    return !name.empty() && gone_.contains(name);
  }

  void remove(const JsonPath& path) {
    verdict.removals.changes[path] = std::nullopt;
    if (verdict.removals.changes.size() > max_removals)
      refuse(Refusal{Reason::inference_not_allowed, "the call has over 256 tools to remove"});
  }

  void remove_or_refuse(std::string_view tool, std::size_t length, Refusal refusal) {
    if (!may_remove_) return refuse(std::move(refusal));
    verdict.removed.insert(printable(tool.substr(0, max_name_bytes)));
    remove({path_.begin(), path_.begin() + static_cast<std::ptrdiff_t>(length)});
  }

  void refuse(std::optional<Refusal> refusal) {
    if (!verdict.refusal) verdict.refusal = std::move(refusal);
  }

  ModelApi api_;
  const ToolRules& rules_;
  bool may_remove_;
  bool is_encoded_ = false;
  JsonPath path_;
  std::set<std::string_view> gone_;  // The types and names of the removed tools.
};

}  // namespace

ToolVerdict judge_tools(json::Value body, ModelApi api, const ToolRules& rules) {
  Search search(api, rules, rules.removes_others);
  search.in_body(body);
  return std::move(search.verdict);
}

std::optional<Refusal> check_denied(std::string_view tool, const ToolRules& rules) {
  if (!names(rules.deny, tool)) return std::nullopt;
  return Refusal{Reason::inference_not_allowed,
                 fmt::format("the tool '{:.100}' is in inference.deny_tools", tool)};
}

bool is_in_allow_tools(std::string_view tool, const ToolRules& rules) {
  return names(rules.allow, tool);
}

std::optional<Refusal> judge_tool(std::string_view tool, std::string_view cause,
                                  const ToolRules& rules) {
  if (auto refusal = check_denied(tool, rules)) return refusal;
  if (is_in_allow_tools(tool, rules)) return std::nullopt;
  if (rules.wanted != nullptr && rules.wanted->size() < max_wanted && !tool.empty() &&
      tool.size() <= max_name_bytes && is_alnum_or(tool, "_-.")) {
    if (std::ranges::count(*rules.wanted, tool) == 0) rules.wanted->emplace_back(tool);
    return std::nullopt;
  }
  return Refusal{Reason::inference_not_allowed,
                 fmt::format("{} '{:.100}'; to allow it, add that name to inference.allow_tools",
                             cause, tool)};
}

}  // namespace postern::inference
