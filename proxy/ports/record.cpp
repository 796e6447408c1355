#include "proxy/ports/record.hpp"

#include "filters/decider.hpp"
#include "proxy/telemetry/record.hpp"

namespace postern {

std::string audit_line(const PortRecord& record) {
  StreamInfo info;
  info.protocol = "tcp";
  info.set_field("policy", std::string(record.port.key()));
  const Decider decider(FlowKind::tunnel, nullptr, info);
  if (record.refusal) {
    decider.refuse(*record.refusal);
  } else {
    info.set_field("message", record.message);
    decider.allow();
  }
  const Caller anybody;
  const Authority authority{"localhost", record.port.number};
  std::string line;
  append_audit_line(line,
                    {.id = record.id,
                     .is_open = record.is_open,
                     .workload = "default",
                     .caller = &anybody,
                     .authority = &authority,
                     .info = info,
                     .traffic = {record.sent, record.received},
                     .duration = std::chrono::steady_clock::now() - record.start},
                    std::chrono::system_clock::now());
  return line;
}

}  // namespace postern
