#include <string>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "filters/inference/meter.hpp"

namespace postern::inference {
namespace {

// "input+output", then what is only guessed, and how the reply stands.
std::string measure(std::string_view type, std::string_view body, std::size_t piece) {
  Headers headers;
  headers.add("Content-Type", type);
  Meter meter(headers);
  for (std::size_t at = 0; at < body.size(); at += piece)
    meter.read(std::string(body.substr(at, piece)));
  meter.finish();
  const Usage usage = meter.usage();
  return fmt::format("{}+{}{}{}{}", usage.input, usage.output,
                     usage.uncounted_output > 0 ? " guessed" : "", meter.is_done() ? " done" : "",
                     meter.is_unfinished() ? " unfinished" : "");
}

void expect_in_any_pieces(std::string_view type, std::string_view body, std::string_view expected) {
  for (const std::size_t piece : {1, 2, 3, 7, 64, 1 << 20})
    EXPECT_EQ(measure(type, body, piece), expected) << body.substr(0, 200) << " by " << piece;
}

std::string frame(std::string_view payload) {
  std::string bytes(12, '\0');
  bytes[3] = static_cast<char>(payload.size() + 16);
  return bytes.append(payload).append(4, '\0');
}

TEST(Meter, OnlyTheRepliesOwnUsageCounts) {
  const std::string text = std::string(63, 'x') + R"(\u00e9 \"usage\": {\"input_tokens\": 99} \\)";
  const auto body = fmt::format(
      R"( {{"text": "{0}", "content": [{{"usage": {{"input_tokens": 99}}, "t": "]}}{0}"}}],)"
      R"( "a": {{"b": {{"c": {{"d": [1]}}}}}}, "usage": {{"input_tokens": 3, "output_tokens": 4}}}})",
      text);
  expect_in_any_pieces("application/json", body, "3+4 done");
  expect_in_any_pieces("application/json", body.substr(0, 200), "0+0 guessed unfinished");
  expect_in_any_pieces("application/json", R"({"choices": [{"text": "a"}]})", "0+0 guessed done");
}

TEST(Meter, AddsIterationsThatTheRepliesOwnCountsLeaveOut) {
  const auto reply = [](std::string_view iterations, std::string_view expected) {
    const auto body =
        fmt::format(R"({{"usage": {{"input_tokens": 3, "output_tokens": 4, "iterations": [{}]}}}})",
                    iterations);
    expect_in_any_pieces("application/json", body, expected);
  };
  reply(R"({"type": "message", "input_tokens": 3, "output_tokens": 4})", "3+4 done");
  reply(R"({"type": "compaction", "input_tokens": 30, "output_tokens": 40})", "33+44 done");
  reply(
      R"({"type": "message", "input_tokens": 2}, {"type": "fallback_message", "input_tokens": 3})",
      "5+4 done");
}

TEST(Meter, KnowsWhichInputWasCached) {
  for (
      const std::string_view body :
      {R"({"usage": {"input_tokens": 1, "cache_read_input_tokens": 2}})",
       R"({"usage": {"prompt_tokens": 3, "prompt_tokens_details": {"cached_tokens": 2}}})",
       R"({"response": {"usage": {"input_tokens": 3, "input_tokens_details": {"cached_tokens": 2}}}})"}) {
    Meter meter{Headers()};
    meter.read(body);
    EXPECT_EQ(meter.usage().input, 3U) << body;
    EXPECT_EQ(meter.usage().cached, 2U) << body;
  }
}

TEST(Meter, ReadsEachProvidersWayOfCounting) {
  const auto stream = [](std::string_view last, std::string_view expected) {
    const auto body = fmt::format(
        "data: {}\r\n\r\ndata: {}\r\n\r\n",
        R"({"choices": [{"delta": {"content": "a"}}], "usage": {"completion_tokens": 0}})", last);
    expect_in_any_pieces("text/event-stream; charset=utf-8", body + "data: [DONE]", expected);
  };
  stream(R"({"timings": {"cache_n": 2, "prompt_n": 1, "predicted_n": 4}})", "3+4 done");
  stream(R"({"usage": {"prompt_tokens": 3, "completion_tokens": 1, "total_tokens": 7}})",
         "3+4 done");
  stream(R"({"usage": {"prompt_tokens": -3, "completion_tokens": "4"}})", "0+0 guessed done");
  stream("not JSON", "0+0 guessed done");
}

TEST(Meter, AStreamIsUnfinishedUntilItEndsAsItsApiDoes) {
  const std::string start = "data: {\"choices\": [{\"finish_reason\": null}]}\n\n";
  expect_in_any_pieces("text/event-stream", start, "0+0 unfinished");
  expect_in_any_pieces("text/event-stream", start + "data: {\"error\": {}}\n\n", "0+0");
  expect_in_any_pieces("text/event-stream",
                       start + "data: {\"choices\": [{\"finish_reason\": \"stop\"}]}\n\n", "0+0");
  expect_in_any_pieces("text/event-stream", "data: {\"of\": \"no known API\"}\n\n", "0+0");
}

TEST(Meter, ReadsBedrocksFrames) {
  constexpr auto type = "application/vnd.amazon.eventstream";
  const auto text = frame(R"({"delta": {"text": "Hello"}})");
  const auto last = frame(R"({"usage": {"inputTokens": 3, "outputTokens": 4}, "metrics": {}})");
  expect_in_any_pieces(type, text + last, "3+4 done");
  expect_in_any_pieces(type, text + last.substr(0, 20), "0+0 guessed unfinished");
  expect_in_any_pieces(type, text + std::string(40, '\xff'), "0+0 guessed");
}

}  // namespace
}  // namespace postern::inference
