#include "base/log_format.hpp"

#include <chrono>
#include <cstdlib>

#include <boost/json/value.hpp>
#include <fmt/chrono.h>

#include "base/json/write.hpp"
#include "base/text.hpp"

namespace postern {

bool logs_json() {
  const char* format = secure_getenv("POSTERN_LOG_FORMAT");
  return format != nullptr && iequals(format, "json");
}

std::string json_diagnostic(std::string_view level, std::string_view message) {
  const auto now = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
  const boost::json::object line{{"time", fmt::format("{:%FT%T}Z", fmt::gmtime(now))},
                                 {"event", "diagnostic"},
                                 {"level", level},
                                 {"message", message}};
  return json::serialize(line) + "\n";
}

}  // namespace postern
