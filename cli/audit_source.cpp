#include "cli/audit_source.hpp"

#include "cli/run/name.hpp"
#include "proxy/control/socket.hpp"

namespace postern {

std::vector<Option> audit_source_options() {
  return {{"log", "FILE",
           "An audit log, or - for standard input [the running server's recent records]"},
          {"--workload", "NAME", "Only this workload's records"},
          config_option(),
          state_dir_option(),
          name_option()};
}

void read_audit(const Arguments& arguments, const OnRecord& on_record) {
  const bool follow = arguments.has("--follow");
  const auto workload = arguments.one("--workload");
  const OnRecord filtered = [&](const AuditRecord& record) {
    if (!workload || *workload == record.workload) on_record(record);
  };
  if (const auto file = arguments.one("log"))
    return read_audit_file(*file, filtered, follow && file != "-");
  AuditParser parser("server", filtered);
  ask_server(control_dir_of(arguments), follow ? "follow" : "log",
             [&](std::string_view line) { parser.add_line(line); });
  parser.finish();
}

}  // namespace postern
