// What routing needs to know of a call's JSON body.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "filters/inference/tools.hpp"

namespace postern::inference {

// What English and code come to, roughly, under the common tokenisers.
constexpr std::uint64_t estimate_tokens(std::size_t text_bytes) { return (text_bytes + 3) / 4; }

struct Prompt {
  // Where the members that a route may change stand among those of the body.
  struct Indexes {
    std::optional<std::size_t> model;
    std::optional<std::size_t> anthropic_version;
    std::optional<std::size_t> anthropic_beta;
    std::optional<std::size_t> stream_options;
  };

  std::string model;  // Empty if it names none.
  std::string previous_response;
  Indexes indexes;
  // Where a Gemini body repeats the path's model, and what it says there.
  std::vector<std::pair<JsonPath, std::string>> model_resources;
  std::size_t size = 0;
  std::uint64_t estimated_tokens = 0;
  std::optional<std::uint64_t> max_output_tokens;  // For all its choices together.
  ToolVerdict tools;
  // For a stream that does not ask for its usage: `stream_options` that do.
  std::string options_with_usage;
  bool is_streamed = false;
  bool is_background = false;
  bool is_stored = false;  // The provider may keep the response.

  static Result<Prompt> read(std::string_view body, ModelApi api, const ToolRules& rules);
};

}  // namespace postern::inference
