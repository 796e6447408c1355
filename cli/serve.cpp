#include "base/log.hpp"
#include "cli/command.hpp"
#include "cli/containers.hpp"
#include "proxy/control/network_reconciler.hpp"
#include "proxy/server/server.hpp"

namespace postern {
namespace {

int serve(const Arguments& arguments) {
  const auto snapshot = load_and_report(arguments.flags);
  if (!snapshot) return exit_usage;
  if (snapshot->settings.policy.empty() && snapshot->settings.workloads.empty() &&
      !snapshot->settings.inference)
    log_warning("no policy was given, so everything is denied");
  Server server(snapshot);
  Listeners listeners = Listeners::open(snapshot->settings.listen);
  NetworkReconciler networks(server.health(), server.ca(),
                             std::bind_front(&Server::listen_also, &server),
                             {runtime_dir(arguments), arguments.has("--containers-set-dns")});
  networks.adopt(snapshot, listeners);
  if (arguments.has("--sidecar"))
    set_up_sidecar(server, *snapshot, runtime_dir(arguments), listeners);
  if (const auto timeout = await_scrape(arguments)) server.await_last_scrape(*timeout);
  server.on_reload([&](const auto& next) {
    const auto more = std::make_shared<Listeners>();
    networks.adopt(next, *more);
    return [&server, more] { server.listen_also(std::move(*more)); };
  });
  server.run(std::move(listeners));
  return exit_yes;
}

}  // namespace

Command serve_command() {
  using enum Option::Count;
  return {
      "serve",
      "Run the proxy",
      "sudo postern serve --policy policy.yaml --network agents",
      {config_option(),
       policy_option(),
       routes_option(),
       state_dir_option(),
       {"--listen", "ADDR", "For CONNECT and absolute URLs, or 'off' [127.0.0.1:3128]", any},
       {"--transparent", "ADDR", "For redirected connections; repeatable [off]", any},
       {"--dns", "ADDR", "For workloads' DNS, over UDP and TCP; repeatable [off]", any},
       {"--network", "NAME", "Shut in this Docker or Podman network, and serve it; repeatable",
        any},
       containers_set_dns_option(),
       {"--sidecar", "", "Serve what `redirect install --sidecar` sends to loopback"},
       runtime_dir_option(),
       {"--admin", "ADDR", "For /metrics, /healthz and /readyz, or 'off' [127.0.0.1:9901]", any},
       {"--await-scrape", "SECONDS", "After SIGTERM, how long denials wait to be scraped [0]"},
       {"--identity", "MODE", "How the calling binary is found: auto, ebpf, proc or off [auto]"},
       {"--cgroup", "PATH", "The cgroup whose processes eBPF identifies [the root]"},
       {"--upstream-ca", "FILE", "Roots to trust for origins, beside the system's", any},
       {"--host", "NAME=ADDR[:PORT]", "Dial this address for this name; repeatable", any},
       {"--learn", "", "Forward what the policy would refuse, and log it for `suggest`"},
       {"--audit-log", "FILE", "Where the audit log goes [-, standard output]"},
       {"--workers", "N", "Worker threads [one for each core]"}},
      serve};
}

}  // namespace postern
