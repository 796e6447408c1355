#include "cli/run/serving.hpp"

#include <thread>

#include <fmt/core.h>
#include <sys/wait.h>

#include "base/text.hpp"
#include "cli/run/backend.hpp"
#include "cli/run/logs.hpp"
#include "proxy/ports/forwarder.hpp"
#include "proxy/server/server.hpp"
#include "sandbox/native/folder_limit.hpp"
#include "sandbox/native/loopback.hpp"
#include "sandbox/plan/capsule_grants.hpp"
#include "sandbox/plan/plan.hpp"

namespace postern {
namespace {

// Gives what commits them.
std::function<void()> prepare_ports(const Snapshot& next, PortForwarder& ports,
                                    confine::Backend& sandbox) {
  return [commit = ports.prepare(next), granted = sandbox_settings(next.settings), &sandbox] {
    sandbox.forward(granted.publish, granted.host_ports);
    commit();
  };
}

void refuse_pins_under_tracing(const Snapshot& next, const confine::Plan& plan) {
  if (plan.calls.tracing && !allows_tracing(next))
    throw std::runtime_error(
        "this sandbox lets its processes trace each other, so sha256 and allow_exec cannot hold in "
        "it: start it again");
}

Listeners listeners_among(std::vector<Descriptor>& sockets) {
  Listeners listeners;
  listeners.transparent.push_back(std::move(sockets[confine::transparent]));
  listeners.dns_tcp.push_back(std::move(sockets[confine::dns_tcp]));
  listeners.dns_udp.push_back(std::move(sockets[confine::dns_udp]));
  return listeners;
}

}  // namespace

void say(std::string_view message) { fmt::print(stderr, "postern: {}\n", printable(message)); }

int serve_sandbox(const std::shared_ptr<const Snapshot>& snapshot, const confine::Plan& plan,
                  const confine::FileGuard& guard, const std::filesystem::path& control_dir,
                  const std::filesystem::path& proxy_log, confine::SeenPorts& seen) {
  const auto sandbox = start_backend(snapshot->settings, plan, guard.folder());
  confine::Control& control = sandbox->control();
  auto sockets = control.take_sockets();
  Server server(snapshot, SandboxHosting{{sockets[confine::socket_table].get(),
                                          sockets[confine::conntrack].get(), sandbox->claims()},
                                         control_dir});
  sandbox->trust(server.trust());
  PortForwarder ports([&](int family) { return control.make_socket(family); }, server.audit_log(),
                      snapshot->settings.limits, server.state_of(snapshot->workloads.front()));
  confine::PortWatch watch(control.first_process(), std::move(sockets[confine::v4_resets]),
                           std::move(sockets[confine::v6_resets]));
  server.on_reload([&](const auto& next) {
    refuse_pins_under_tracing(*next, plan);
    return prepare_ports(*next, ports, *sandbox);
  });
  const auto& capsule = sandbox_settings(snapshot->settings).capsule;
  std::optional<confine::FolderLimit> folder_limit;
  int status = 0;
  std::optional<std::string> failure;
  {
    const DivertedErrors quiet(proxy_log);
    std::jthread serving;
    const auto serve = [&](const std::stop_token& stop) {
      const std::stop_callback at_end(stop, [&] { server.stop(); });
      try {
        server.run(listeners_among(sockets));
      } catch (const std::exception& error) {
        failure = fmt::format("the proxy has failed, so the command was ended: {}", error.what());
        control.end();
      }
    };
    const auto start_serving = [&] {
      prepare_ports(*snapshot, ports, *sandbox)();
      serving = std::jthread(serve);
      if (capsule && capsule->max_folder_bytes)
        folder_limit.emplace(scope_of(*capsule), *capsule->max_folder_bytes,
                             [&] { control.end(); });
    };
    try {
      status = sandbox->run(guard, start_serving);
    } catch (const std::runtime_error& error) {
      if (!serving.joinable()) throw;
      // A guest must not be able to leave out the run's record and its warnings.
      control.end();
      serving = {};
      failure = error.what();
    }
  }
  seen = watch.finish();
  for (const auto port : ports.ports()) {
    seen.refused.erase(port);
    seen.served.erase(port);
  }
  if (folder_limit && folder_limit->was_passed())
    failure =
        "the command was ended: its folder holds more than workdir_max_bytes, or a folder that "
        "cannot be read";
  if (!failure) return status;
  say(*failure);
  return W_EXITCODE(confine::own_failure, 0);
}

}  // namespace postern
