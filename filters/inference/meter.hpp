// Counts the tokens in a backend's reply as it passes, for every API, plain or streamed.
#pragma once

#include <cstdint>
#include <string>

#include "base/json/json.hpp"
#include "filters/http/event_reader.hpp"
#include "filters/http/message.hpp"
#include "filters/inference/outline.hpp"

namespace postern::inference {

struct Usage {
  std::uint64_t input = 0;   // As the backend has reported, so far.
  std::uint64_t output = 0;  // The same.
  std::uint64_t cached = 0;  // The part of `input` that was read from a cache.
  // An estimate of the text that has come since its last report.
  std::uint64_t uncounted_output = 0;
};

class Meter {
 public:
  // The body must have no content coding.
  explicit Meter(const Headers& response);

  void read(std::string_view bytes);
  void finish();

  Usage usage() const;
  // Empty until the reply has given it.
  const std::string& response_id() const { return response_id_; }
  // The reply has said that nothing follows.
  bool is_done() const { return is_done_; }
  // It began as a stream of a known API, and has not ended as one does.
  bool is_unfinished() const;

 private:
  enum class Framing : std::uint8_t { json, events, bedrock_frames, unknown };

  void read_event(const Event& event);
  void read_objects(std::string_view bytes);
  void read_between_objects(std::string_view bytes);
  void end_json();
  void read_frames(std::string_view bytes);
  void read_message(std::string_view text);
  void note_progress(json::Value message);
  void note_counts(json::Value message);
  void note_usage(json::Value usage);
  void note_counts(std::uint64_t input, std::uint64_t output);

  Framing framing_ = Framing::unknown;
  EventReader events_;
  Outline outline_;
  std::string frame_;
  Usage usage_;
  Usage side_calls_;  // Compactions and advisors, which the reply's own counts leave out.
  std::string response_id_;
  bool is_in_array_ = false;  // Without `alt=sse`, Gemini's stream is an array of replies.
  bool has_begun_ = false;
  bool may_end_ = false;
  bool is_done_ = false;
};

}  // namespace postern::inference
