#include "proxy/telemetry/trace_context.hpp"

#include "base/text.hpp"

namespace postern {
namespace {

// VERSION-TRACE_ID-PARENT_ID-FLAGS, of 2, 32, 16 and 2 digits.
constexpr std::size_t length = 55;

bool is_id(std::string_view digits) {
  return is_lower_hex(digits) && digits.find_first_not_of('0') != std::string_view::npos;
}

}  // namespace

std::string_view trace_id_of(const Headers& headers) {
  const std::string_view value = headers.get("traceparent").value_or("");
  if (value.size() < length || headers.count("traceparent") > 1) return {};
  const auto version = value.substr(0, 2);
  const auto trace_id = value.substr(3, 32);
  // A later version may add parts.
  const bool ends_well = value.size() == length || (version != "00" && value[length] == '-');
  const bool is_valid = ends_well && value[2] == '-' && value[35] == '-' && value[52] == '-' &&
                        is_lower_hex(version) && version != "ff" && is_id(trace_id) &&
                        is_id(value.substr(36, 16)) && is_lower_hex(value.substr(53, 2));
  return is_valid ? trace_id : std::string_view();
}

}  // namespace postern
