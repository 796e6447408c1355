// What the server does for a client of the control socket.
#pragma once

#include <sys/types.h>

#include "proxy/control/reloader.hpp"
#include "proxy/net/stream.hpp"
#include "proxy/telemetry/audit_log.hpp"

namespace postern {

class WorkloadStates;

struct ControlRequest {
  Stream& stream;        // For the answer.
  std::string argument;  // What followed the command's word and a space.
  uid_t user;
};

// What commands work on. They run on the first worker's thread.
struct ControlContext {
  Reloader& reloader;
  AuditLog& audit_log;
  WorkloadStates& workloads;
  std::function<std::shared_ptr<const Snapshot>()> snapshot;  // The one that is in force.
  // For other servers: the one that comes after this, and those that came before.
  std::function<std::string()> describe_rules;
  std::function<Task<>(const ControlRequest&)> serve_successor;
  std::function<Task<>(const ControlRequest&)> serve_predecessor;
};

Task<> serve_control(Descriptor socket, const ControlContext& context);

}  // namespace postern
