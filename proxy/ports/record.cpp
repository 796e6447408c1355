#include "proxy/ports/record.hpp"

#include <fmt/chrono.h>

#include "base/text.hpp"

namespace postern {

std::string audit_line(const PortRecord& record) {
  using namespace std::chrono;
  std::string line;
  const auto add = [&](std::string_view name, const std::string& json) {
    line.append(line.empty() ? "{" : ",").append(json_string(name)).append(":").append(json);
  };
  const auto now = system_clock::now();
  add("time",
      json_string(fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(system_clock::to_time_t(now)),
                              duration_cast<milliseconds>(now.time_since_epoch()).count() % 1000)));
  add("id", json_string(fmt::format("{:016x}", record.id)));
  add(record.is_open ? "event" : "decision", json_string(record.is_open ? "open" : "allow"));
  add("workload", json_string("default"));
  add("policy", json_string(record.port.key()));
  add("host", json_string("localhost"));
  add("port", std::to_string(record.port.number));
  add("protocol", json_string("tcp"));
  add("bytes_sent", std::to_string(record.sent));
  add("bytes_received", std::to_string(record.received));
  const duration<double, std::milli> lasted = steady_clock::now() - record.start;
  add("duration_ms", fmt::format("{:.3f}", lasted.count()));
  if (!record.message.empty()) add("message", json_string(record.message));
  return line + "}\n";
}

}  // namespace postern
