// The proxy, as a library that is handed its listening sockets.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "config/snapshot.hpp"
#include "proxy/identity/sandbox_network.hpp"
#include "proxy/listeners/listeners.hpp"

namespace postern {

class AuditLog;
class CertificateAuthority;
class WorkloadState;

// For a server that serves one sandbox, from inside `postern run`. It leaves signals alone, and
// puts off what a command may never need.
struct SandboxHosting {
  SandboxNetwork network;
  std::filesystem::path control_dir;  // Empty for no control socket.
};

class Server {
 public:
  // Readies the CA, identity and the audit log. Throws std::runtime_error. It must be made before
  // any other thread, which would not have the signals blocked.
  explicit Server(std::shared_ptr<const Snapshot> snapshot,
                  std::optional<SandboxHosting> hosting = {});
  ~Server();

  // Serves until SIGTERM or SIGINT, then lets exchanges finish. A second signal ends them. SIGHUP
  // reopens the audit log and reloads. It throws if a listener fails.
  void run(Listeners listeners);

  // Before run(). `prepare` is the last step of a reload that can fail, and runs on another thread.
  // If it throws, it must have changed nothing. What it returns commits, and must not fail.
  using PrepareReload =
      std::function<std::function<void()>(const std::shared_ptr<const Snapshot>&)>;
  void on_reload(PrepareReload prepare);

  // These are for any thread. Only transparent and DNS listeners can be added.
  void listen_also(Listeners listeners);
  // Ends run(), and the exchanges with it.
  void stop();
  Health& health();
  AuditLog& audit_log();
  WorkloadState& state_of(const Workload& workload);
  const CertificateAuthority& ca() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace postern
