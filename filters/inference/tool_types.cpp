#include "filters/inference/tool_types.hpp"

#include <array>

#include "base/text.hpp"
#include "filters/inference/keys.hpp"

namespace postern::inference {
namespace {

struct Option {
  std::string_view key;
  std::string_view tool;
};

constexpr auto options = std::to_array<Option>({
    {"mcp_servers", "mcp"},
    {"container", "code_execution"},
    {"enable_code_interpreter", "code_execution"},
    {"web_search_options", "web_search"},
    {"search_parameters", "web_search"},
    {"search_options", "web_search"},
    {"search_settings", "web_search"},
    {"search_mode", "web_search"},
    {"search_domain_filter", "web_search"},
    {"search_recency_filter", "web_search"},
    {"enable_search", "web_search"},
    {"web_search", "web_search"},
    {"connectors", "connectors"},
    {"plugins", "plugins"},
    {"data_sources", "data_sources"},
    {"dataSources", "data_sources"},
    {"fallbacks", "fallbacks"},
    {"context_window_fallbacks", "fallbacks"},
    {"content_policy_fallbacks", "fallbacks"},
    {"models", "fallbacks"},
    {"moderation", "moderation"},
    {"preset", "stored_prompt"},
    {"prompt_id", "stored_prompt"},
});

bool is_off(json::Value value) {
  return value.is_null() || (value.kind() == json::Kind::boolean && !value.is_true()) ||
         (value.is_array() && value.items().empty());
}

}  // namespace

std::string_view without_date(std::string_view type) {
  constexpr std::size_t date_size = 8;
  if (type.size() <= date_size + 1) return type;
  const std::size_t mark = type.size() - date_size - 1;
  return type[mark] == '_' && parse_unsigned(type.substr(mark + 1)) ? type.substr(0, mark) : type;
}

bool is_run_by_client(std::string_view type, json::Value tool) {
  if (type == "shell") return sole(sole(tool, "environment"), "type").text() == "local";
  if (type == "tool_search") return sole(tool, "execution").text() == "client";
  if (without_date(type) != type) {
    return is_one_of(without_date(type), {"bash", "text_editor", "computer", "memory", "wait",
                                          "computer_toolset", "browser_toolset"});
  }
  return is_one_of(type, {"function", "custom", "namespace", "local_shell", "apply_patch",
                          "computer", "computer_use", "computer_use_preview"});
}

std::string_view tool_of_option(json::Member option) {
  if (is_off(option.value)) return {};
  // It can hold tools of its own, which the call does not show.
  if (json::could_mean(option.key, "prompt") && option.value.is_object()) return "stored_prompt";
  if (option.key == "search_parameters" && sole(option.value, "mode").text() == "off") return {};
  for (const Option& known : options) {
    if (json::could_mean(option.key, known.key)) return known.tool;
  }
  return {};
}

std::string_view tool_of_model(std::string_view model) {
  const std::string name = lowercase(trim(model));
  if (contains(name, "@preset/") || (name.starts_with("arn:") && contains(name, ":prompt/")))
    return "stored_prompt";
  for (const std::string_view part :
       {"-search-preview", "-search-api", "deep-research", ":online"}) {
    if (contains(name, part)) return "web_search";
  }
  for (const std::string_view start : {"sonar", "perplexity/", "groq/compound", "compound-beta"}) {
    if (name.starts_with(start)) return "web_search";
  }
  return {};
}

}  // namespace postern::inference
