#include "filters/inference/urls.hpp"

#include "base/text.hpp"
#include "filters/inference/keys.hpp"

namespace postern::inference {
namespace {

// What a key says of the strings below it.
enum class Holds : std::uint8_t {
  anything,
  media,  // Inline bytes or an id, but some servers also take a URL.
  url,
};

Holds what_is_under(std::string_view key) {
  const std::string name = lowercase(cut(key, '\0').first);
  for (const std::string_view end : {"url", "urls", "uri", "uris"}) {
    if (name.ends_with(end)) return Holds::url;
  }
  if (could_mean_any(key, {"s3Location", "api_base"})) return Holds::url;
  return could_mean_any(key, {"image", "images", "video", "videos", "audio", "input_audio", "file",
                              "file_data", "file_id", "data", "image_data", "audio_data",
                              "video_data", "source"})
             ? Holds::media
             : Holds::anything;
}

bool is_fetched(std::string_view text, Holds holds) {
  if (holds == Holds::anything || text.empty() || iequals(text.substr(0, 5), "data:")) return false;
  if (holds == Holds::url) return true;
  const std::string_view start = trim(text).substr(0, 32);
  return contains(start, ":/") || iequals(start.substr(0, 5), "file:") ||
         iequals(start.substr(0, 5), "http:") || iequals(start.substr(0, 6), "https:");
}

// Members of a message or a content block that a model only reads.
bool is_only_data(std::string_view key, json::Value value, std::string_view type) {
  if (is_one_of(key, {"input", "arguments", "tool_calls", "function_call", "action", "actions",
                      "json", "citations", "annotations", "tools", "definition", "metadata",
                      "results", "outputs", "tabs", "state_changes", "current_url"})) {
    return true;
  }
  if (!value.is_string()) return false;
  return key == "source" || (key == "data" && type == "text") ||
         (key == "url" && is_one_of(type, {"web_search_result", "web_fetch_result"}));
}

bool has_url(json::Value value, Holds holds, std::size_t depth) {
  if (value.is_string()) return is_fetched(value.text(), holds);
  if (depth > max_depth) return true;
  for (const json::Value item : value.items()) {
    if (has_url(item, holds, depth + 1)) return true;
  }
  if (!value.is_object()) return false;
  // A type that is written inside an `image_url` does not keep a server from fetching it.
  std::string_view type = holds == Holds::url ? "" : sole(value, "type").text();
  if (holds == Holds::media && type != "text") type = "";
  for (const auto [key, member] : value.members()) {
    if (!is_only_data(key, member, type) && has_url(member, what_is_under(key), depth + 1))
      return true;
  }
  return false;
}

}  // namespace

bool has_url_to_fetch(json::Member member) {
  if (is_one_of(member.key,
                {"functions", "response_format", "text", "format", "output_config", "output_format",
                 "outputConfig", "guided_json", "json_schema", "structured_outputs", "metadata",
                 "client_metadata", "requestMetadata", "tool_choice"})) {
    return false;
  }
  if (!json::could_mean(member.key, "prompt") || !member.value.is_object())
    return has_url(member.value, what_is_under(member.key), 0);
  // The names of a stored prompt's variables are the caller's own, and mean nothing.
  for (const json::Member part : member.value.members()) {
    for (const json::Member variable : part.value.members()) {
      if (has_url(variable.value, Holds::anything, 0)) return true;
    }
  }
  return false;
}

}  // namespace postern::inference
