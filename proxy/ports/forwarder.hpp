// `publish` and `host_ports`: relays TCP between the host's loopback and a sandbox's, unread.
#pragma once

#include <functional>
#include <memory>
#include <set>

#include "base/descriptor.hpp"
#include "config/settings.hpp"

namespace postern {

class AuditLog;
class WorkloadState;

class PortForwarder {
 public:
  // Gives a non-blocking TCP socket of that family in the sandbox's network, or none.
  using MakeSocket = std::function<Descriptor(int family)>;

  PortForwarder(MakeSocket in_sandbox, AuditLog& audit_log, const Limits& limits,
                const WorkloadState& workload);
  ~PortForwarder();

  // Listens on the ports that are new, or throws std::runtime_error. What it returns cannot fail:
  // it starts those, and closes the ones that are gone with their connections. One thread at a
  // time.
  std::function<void()> prepare(const Settings& settings);
  // All that have been forwarded so far, either way.
  std::set<std::uint16_t> ports() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace postern
