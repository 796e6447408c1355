#include "proxy/telemetry/trace_context.hpp"

#include <regex>
#include <string>

#include "test/fuzz/harness.hpp"

namespace postern::fuzz {
namespace {

// The input is the value of a `traceparent` header.
const FuzzTarget traceparent("traceparent", [](std::string_view input) {
  static const std::regex grammar(
      "^(?!ff)([0-9a-f]{2})-(?!0{32})([0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(-?)");
  const std::string start(input.substr(0, 56));
  std::smatch parts;
  const bool is_valid =
      std::regex_match(start, parts, grammar) && (parts[1] != "00" || parts[3] == "");
  Headers headers;
  headers.add("Traceparent", input);
  require_equal(trace_id_of(headers), is_valid ? parts.str(2) : "", "only a valid one has an id");
});

}  // namespace
}  // namespace postern::fuzz
