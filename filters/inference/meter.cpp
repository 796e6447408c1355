#include "filters/inference/meter.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "filters/http/escape.hpp"
#include "filters/inference/keys.hpp"
#include "filters/inference/prompt.hpp"

namespace postern::inference {
namespace {

// A larger event is read in outline.
constexpr std::size_t max_event_bytes = std::size_t{32} << 10;
// Amazon's event stream: the frame's length, its headers' length and a checksum, then the headers,
// the payload and another checksum.
constexpr std::size_t prelude_bytes = 12;
constexpr std::size_t checksum_bytes = 4;
constexpr std::size_t max_frame_bytes = std::size_t{1} << 20;

std::size_t big_endian(std::string_view bytes) {
  std::size_t value = 0;
  for (const char c : bytes.substr(0, 4)) value = value << 8 | static_cast<unsigned char>(c);
  return value;
}

std::uint64_t sum_of(json::Value object, std::initializer_list<std::string_view> keys) {
  std::uint64_t sum = 0;
  for (const auto [key, value] : object.members()) {
    if (std::ranges::find(keys, key) != keys.end())
      sum += std::clamp<std::int64_t>(value.integer().value_or(0), 0, UINT32_MAX);
  }
  return sum;
}

Usage counts_in(json::Value usage) {
  // Anthropic and Bedrock count cached input apart. OpenAI has it included.
  const std::uint64_t input = std::max(
      sum_of(usage, {"prompt_tokens"}),
      sum_of(usage, {"input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens",
                     "inputTokens", "cacheWriteInputTokens", "cacheReadInputTokens"}));
  const std::uint64_t output = std::max(sum_of(usage, {"completion_tokens"}),
                                        sum_of(usage, {"output_tokens", "outputTokens"}));
  // Some providers show the tokens spent on reasoning only in the total.
  const std::uint64_t total = sum_of(usage, {"total_tokens"});
  return {.input = input,
          .output = std::max(output, total - std::min(total, input)),
          .cached = std::max({sum_of(usage, {"cache_read_input_tokens", "cacheReadInputTokens"}),
                              sum_of(usage["prompt_tokens_details"], {"cached_tokens"}),
                              sum_of(usage["input_tokens_details"], {"cached_tokens"})})};
}

// The prompt's count includes what was cached, but not what the provider's tools added.
Usage gemini_counts_in(json::Value usage) {
  const std::uint64_t input = sum_of(usage, {"promptTokenCount", "toolUsePromptTokenCount"});
  const std::uint64_t total = sum_of(usage, {"totalTokenCount"});
  return {.input = input,
          .output = std::max(sum_of(usage, {"candidatesTokenCount", "thoughtsTokenCount"}),
                             total - std::min(total, input)),
          .cached = sum_of(usage, {"cachedContentTokenCount"})};
}

void add_to(Usage& sum, const Usage& part) {
  sum.input += part.input;
  sum.output += part.output;
  sum.cached += part.cached;
}

void raise_to(Usage& usage, const Usage& least) {
  usage.input = std::max(usage.input, least.input);
  usage.output = std::max(usage.output, least.output);
  usage.cached = std::max(usage.cached, least.cached);
}

std::uint64_t count_in(const Headers& headers, std::string_view name) {
  return std::min<std::uint64_t>(parse_unsigned(headers.get(name).value_or("")).value_or(0),
                                 UINT32_MAX);
}

std::size_t text_bytes(json::Value value, std::size_t depth = 0) {
  if (depth > max_depth) return 0;
  std::size_t bytes = value.text().size();
  for (const json::Value item : value.items()) bytes += text_bytes(item, depth + 1);
  for (const auto [key, member] : value.members()) {
    if (key != "type" && key != "role" && key != "id" && key != "signature" && key != "stop_reason")
      bytes += text_bytes(member, depth + 1);
  }
  return bytes;
}

std::size_t generated_bytes(json::Value message) {
  std::size_t bytes = 0;
  for (const auto [key, value] : message.members()) {
    if (key == "delta" || key == "text" || key == "generation" || key == "outputText")
      bytes += text_bytes(value);
    if (key != "choices") continue;
    for (const json::Value choice : value.items()) bytes += generated_bytes(choice);
  }
  for (const json::Value candidate : message["candidates"].items()) {
    for (const json::Value part : candidate["content"]["parts"].items())
      bytes += part["text"].text().size() + text_bytes(part["functionCall"]);
  }
  return bytes;
}

}  // namespace

Meter::Meter(const Headers& response) : events_(max_event_bytes) {
  const auto type = without_parameters(response.get("content-type").value_or(""));
  if (is_event_stream(type)) framing_ = Framing::events;
  if (iequals(type, "application/json")) framing_ = Framing::json;
  if (iequals(type, "application/vnd.amazon.eventstream")) framing_ = Framing::bedrock_frames;
  note_counts(count_in(response, "x-amzn-bedrock-input-token-count"),
              count_in(response, "x-amzn-bedrock-output-token-count"));
}

void Meter::read(std::string_view bytes) {
  if (framing_ == Framing::events) {
    while (const auto event = events_.next(bytes)) read_event(*event);
  } else if (framing_ == Framing::bedrock_frames) {
    read_frames(bytes);
  } else {
    read_objects(bytes);
  }
}

void Meter::finish() {
  if (const auto event = events_.finish()) read_event(*event);
}

Usage Meter::usage() const {
  Usage total = usage_;
  add_to(total, side_calls_);
  return total;
}

bool Meter::is_unfinished() const {
  if (framing_ == Framing::json) return is_in_array_ || outline_.is_inside_object();
  return !frame_.empty() || (framing_ != Framing::unknown && has_begun_ && !may_end_ && !is_done_);
}

void Meter::read_event(const Event& event) {
  if (event.is_oversized) return read_objects(event.raw);
  if (event.data.starts_with("[DONE]")) {
    is_done_ = true;
  } else if (!event.data.empty()) {
    may_end_ |= event.type == "error";
    read_message(event.data);
  }
}

void Meter::read_objects(std::string_view bytes) {
  while (!bytes.empty()) {
    if (framing_ == Framing::json && !outline_.is_inside_object())
      read_between_objects(bytes.substr(0, bytes.find('{')));
    const auto object = outline_.next(bytes);
    usage_.uncounted_output += estimate_tokens(outline_.take_text_bytes());
    if (!object) return;
    read_message(*object);
    if (framing_ == Framing::json && !is_in_array_) end_json();
  }
}

void Meter::read_between_objects(std::string_view bytes) {
  for (const char c : bytes) {
    if (c == '[' && !is_done_) is_in_array_ = true;
    if (c == ']' && is_in_array_) end_json();
  }
}

void Meter::end_json() {
  is_in_array_ = false;
  is_done_ = true;
  if (usage_.input > 0) usage_.uncounted_output = 0;
}

void Meter::read_frames(std::string_view bytes) {
  std::string_view rest = frame_ += bytes;
  while (rest.size() >= prelude_bytes) {
    const std::size_t size = big_endian(rest);
    const std::size_t payload = prelude_bytes + big_endian(rest.substr(4));
    if (size > max_frame_bytes || size < payload + checksum_bytes) {
      framing_ = Framing::unknown;
      read_objects(std::exchange(rest, {}));
    } else if (size <= rest.size()) {
      // The headers of a frame that reports a failure name its type as an exception or an error.
      const auto headers = rest.substr(0, payload);
      may_end_ |= contains(headers, ":exception-type") || contains(headers, ":error-code");
      read_message(rest.substr(payload, size - payload - checksum_bytes));
      rest.remove_prefix(size);
    } else {
      break;
    }
  }
  frame_.erase(0, frame_.size() - rest.size());
}

void Meter::read_message(std::string_view text) {
  const auto document = json::Document::parse(text);
  if (!document) {
    usage_.uncounted_output += estimate_tokens(text.size());
    return;
  }
  const json::Value message = document->root();
  if (framing_ == Framing::bedrock_frames && message["bytes"].is_string())
    return read_message(base64_decode(message["bytes"].text()).value_or(""));
  // The Responses API repeats all that it has sent in events whose types end so.
  if (!message["type"].text().ends_with(".done"))
    usage_.uncounted_output += estimate_tokens(generated_bytes(message));
  if (response_id_.empty())
    response_id_ = (framing_ == Framing::events ? message["response"] : message)["id"].text();
  note_counts(message);
  if (framing_ != Framing::unknown) note_progress(message);
}

void Meter::note_progress(json::Value message) {
  const std::string_view type = message["type"].text();
  const json::Value choices = message["choices"];
  const bool is_bedrock = framing_ == Framing::bedrock_frames;
  has_begun_ |= is_bedrock || choices || type == "message_start" || type == "response.created";
  may_end_ |= message["error"] || type == "error" || message["stopReason"];
  for (const json::Value choice : choices.items())
    may_end_ |= !choice["finish_reason"].text().empty();
  for (const json::Value candidate : message["candidates"].items()) {
    has_begun_ = true;
    may_end_ |= !candidate["finishReason"].text().empty();
  }
  may_end_ |= message["promptFeedback"]["blockReason"].is_string();
  is_done_ |= type == "message_stop" || type == "response.completed" ||
              type == "response.incomplete" || type == "response.failed" ||
              (is_bedrock && (message["amazon-bedrock-invocationMetrics"] || message["metrics"]));
}

void Meter::note_counts(json::Value message) {
  for (const auto [key, value] : message.members()) {
    if (key == "message" || key == "response") {
      note_counts(value);
    } else if (key == "usage") {
      note_usage(value);
    } else if (key == "usageMetadata") {
      const Usage counts = gemini_counts_in(value);
      usage_.cached = std::max(usage_.cached, counts.cached);
      note_counts(counts.input, counts.output);
    } else if (key == "amazon-bedrock-invocationMetrics") {
      note_counts(sum_of(value, {"inputTokenCount", "cacheReadInputTokenCount",
                                 "cacheWriteInputTokenCount"}),
                  sum_of(value, {"outputTokenCount"}));
    } else if (key == "timings") {
      // llama.cpp sends these even when the client has not asked for usage.
      note_counts(sum_of(value, {"prompt_n", "cache_n"}), sum_of(value, {"predicted_n"}));
    }
  }
}

void Meter::note_usage(json::Value usage) {
  Usage own;
  Usage side_calls;
  for (const json::Value iteration : usage["iterations"].items()) {
    const bool is_own = is_one_of(iteration["type"].text(), {"", "message", "fallback_message"});
    add_to(is_own ? own : side_calls, counts_in(iteration));
  }
  raise_to(own, counts_in(usage));
  raise_to(side_calls_, side_calls);
  usage_.cached = std::max(usage_.cached, own.cached);
  note_counts(own.input, own.output);
}

// Reports are running totals, and some backends fill those before the last with zeros.
void Meter::note_counts(std::uint64_t input, std::uint64_t output) {
  usage_.input = std::max(usage_.input, input);
  if (output == 0 || output < usage_.output) return;
  usage_.output = output;
  usage_.uncounted_output = 0;
}

}  // namespace postern::inference
