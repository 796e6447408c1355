#include "filters/inference/gemini_body.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "filters/inference/keys.hpp"
#include "filters/inference/tool_types.hpp"
#include "filters/inference/urls.hpp"

namespace postern::inference {
namespace {

constexpr std::size_t max_removals = 256;
constexpr std::size_t max_model_resources = 1024;
constexpr std::size_t max_name_bytes = 100;
constexpr std::string_view model_prefix = "models/";
constexpr std::string_view uploaded_files =
    "https://generativelanguage.googleapis.com/v1beta/files/";

std::string snake_case(std::string_view name) {
  std::string snake;
  for (const char c : name) {
    if (c != to_lower(c) && !snake.empty() && snake.back() != '_') snake += '_';
    snake += to_lower(c);
  }
  return snake;
}

std::string without_underscores(std::string_view name) {
  std::string joined = lowercase(name);
  std::erase(joined, '_');
  return joined;
}

// What the other providers call the same thing, so that one entry of `allow_tools` serves for all.
std::string_view common_name(std::string_view joined) {
  if (is_one_of(joined, {"googlesearch", "googlesearchretrieval", "enterprisewebsearch"}))
    return "web_search";
  if (joined == "urlcontext") return "web_fetch";
  return joined == "mcpservers" ? "mcp" : joined;
}

// Each member of a tool object declares a tool of its own.
std::optional<Refusal> judge_declaration(std::string_view key, const ToolRules& rules) {
  if (is_one_of(key, {"functionDeclarations", "function_declarations"})) return std::nullopt;
  const std::string joined = without_underscores(key);
  const std::string snake = snake_case(key);
  bool is_allowed = is_one_of(key, {"computerUse", "computer_use"});  // The agent runs it.
  for (const std::string_view name : Words{key, joined, snake, common_name(joined)}) {
    if (auto refusal = check_denied(name, rules)) return refusal;
    is_allowed = is_allowed || is_in_allow_tools(name, rules);
  }
  return is_allowed ? std::nullopt : judge_tool(key, "the provider would run the tool", rules);
}

// It is the id of what Google already has, in the form of a URL.
bool is_uploaded_file(std::string_view uri) {
  return uri.starts_with(uploaded_files) && is_alnum_or(uri.substr(uploaded_files.size()), "-");
}

// The arguments and results of past tool calls are data, but a result's `parts` are content.
bool has_url_in_content(json::Member member) {
  const auto [key, value] = member;
  if (is_one_of(key, {"args", "response", "partialArgs", "partial_args", "partMetadata",
                      "part_metadata"})) {
    return false;
  }
  if (value.is_string()) return !is_uploaded_file(value.text()) && has_url_to_fetch(member);
  for (const json::Value item : value.items()) {
    if (has_url_in_content({key, item})) return true;
  }
  for (const json::Member inner : value.members()) {
    if (has_url_in_content(inner)) return true;
  }
  return false;
}

json::Value either(json::Value object, std::string_view key) {
  return object[key] ? object[key] : object[snake_case(key)];
}

std::optional<std::uint64_t> output_limit(json::Value body) {
  const json::Value config = either(body, "generationConfig");
  const std::int64_t tokens = either(config, "maxOutputTokens").integer().value_or(0);
  const std::int64_t candidates = either(config, "candidateCount").integer().value_or(1);
  if (tokens <= 0) return std::nullopt;
  return std::clamp<std::int64_t>(candidates, 1, 1024) * std::min<std::int64_t>(tokens, INT32_MAX);
}

// The parser bounds the depth of these walks.
class Reader {
 public:
  Reader(const ToolRules& rules, Prompt& prompt)
      : rules_(rules), verdict_(prompt.tools), models_(prompt.model_resources) {}

  void in_request(json::Value request) {
    visit(request.items(), [&](json::Value item) { in_request(item); });
    bool has_no_tools_left = false;
    visit(request.members(), [&](json::Member member) {
      if (json::could_mean(member.key, "tools")) {
        has_no_tools_left = in_tools(member.value);
      } else {
        in_member(member);
      }
    });
    if (!has_no_tools_left) return;
    visit(request.members(), [&](json::Member member) {
      if (is_one_of(member.key, {"toolConfig", "tool_config"})) remove();
    });
  }

 private:
  template <class Range, class Visitor>
  void visit(const Range& range, const Visitor& visitor) {
    path_.push_back(0);
    for (auto at = range.begin(); at != range.end() && !verdict_.refusal; ++at, ++path_.back())
      visitor(*at);
    path_.pop_back();
  }

  void in_member(json::Member member) {
    const auto [key, value] = member;
    if (value.is_null() || is_one_of(key, {"generationConfig", "generation_config", "labels"}))
      return;
    // countTokens and batchEmbedContents wrap other requests.
    if (could_mean_any(key, {"generateContentRequest", "generate_content_request", "requests"}))
      return in_request(value);
    if (json::could_mean(key, "model")) return note_model(value);
    const auto cause = [&] {
      return fmt::format("'{:.40}' would have the provider use", member.key);
    };
    // A cache can hold tools of its own, which the call does not show.
    if (could_mean_any(key, {"cachedContent", "cached_content"}))
      return refuse(judge_tool("stored_prompt", cause(), rules_));
    // A gateway that speaks this API may take its own options too.
    if (const auto tool = tool_of_option(member); !tool.empty())
      refuse(judge_tool(tool, cause(), rules_));
    if (has_url_in_content(member))
      refuse(judge_tool("url_fetch", "the provider would fetch a URL in the content, as", rules_));
  }

  // True if it has been removed, as it is when all that was in it has.
  bool in_tools(json::Value tools) {
    if (tools.is_null()) return false;
    if (!tools.is_array() && !tools.is_object()) return in_declaration("unknown");
    bool has_removed = false;
    bool has_kept = false;
    const auto note = [&](bool is_removed) { (is_removed ? has_removed : has_kept) = true; };
    visit(tools.items(), [&](json::Value tool) { note(in_tools(tool)); });
    visit(tools.members(), [&](json::Member member) {
      if (!member.value.is_null()) note(in_declaration(member.key));
    });
    if (!has_removed || has_kept) return false;
    remove();
    return true;
  }

  bool in_declaration(std::string_view key) {
    const std::string_view name = key.empty() ? "unknown" : key.substr(0, max_name_bytes);
    auto refusal = judge_declaration(name, rules_);
    if (!refusal || !rules_.removes_others) {
      refuse(std::move(refusal));
      return false;
    }
    verdict_.removed.insert(printable(name));
    remove();
    return true;
  }

  void note_model(json::Value name) {
    models_.emplace_back(path_, name.text());
    if (models_.size() > max_model_resources)
      refuse(malformed("the body names a model more than 1024 times"));
  }

  void remove() {
    verdict_.removals.changes[path_] = std::nullopt;
    if (verdict_.removals.changes.size() > max_removals)
      refuse(Refusal{Reason::inference_not_allowed, "the call has too many tools to remove"});
  }

  void refuse(std::optional<Refusal> refusal) {
    if (!verdict_.refusal) verdict_.refusal = std::move(refusal);
  }

  const ToolRules& rules_;
  ToolVerdict& verdict_;
  std::vector<std::pair<JsonPath, std::string>>& models_;
  JsonPath path_;
};

}  // namespace

void read_gemini_body(json::Value body, const ToolRules& rules, Prompt& prompt) {
  prompt.max_output_tokens = output_limit(body);
  Reader(rules, prompt).in_request(body);
}

void set_model_resources(const Prompt& prompt, std::string_view model, Edits& edits) {
  for (const auto& [path, name] : prompt.model_resources) {
    if (model_id(name) != model_id(model))
      edits.changes[path] = json_string(fmt::format("{}{}", model_prefix, model_id(model)));
  }
}

std::string_view model_id(std::string_view resource) {
  return resource.substr(resource.starts_with(model_prefix) ? model_prefix.size() : 0);
}

}  // namespace postern::inference
