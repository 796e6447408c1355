#include <cstdlib>

#include "base/log.hpp"
#include "cli/command.hpp"
#include "cli/containers.hpp"
#include "proxy/control/network_reconciler.hpp"
#include "proxy/control/public_folder.hpp"
#include "proxy/server/server.hpp"
#include "proxy/takeover/stale_workloads.hpp"

namespace postern {
namespace {

void renew_trust(const std::filesystem::path& folder, const std::string& trust) {
  try {
    PublicFolder(folder).renew_trust(trust);
  } catch (const std::runtime_error& error) {
    log_error(std::string("the new CA is not published everywhere: ") + error.what());
  }
}

int serve(const Arguments& arguments) {
  auto snapshot = load_and_report(arguments.flags);
  if (!snapshot && arguments.has("--take-over"))
    snapshot = takeover::load_with_stale_workloads(arguments.flags);
  if (!snapshot) return exit_usage;
  if (snapshot->settings.policy.empty() && snapshot->settings.workloads.empty() &&
      !snapshot->settings.inference)
    log_warning("no policy was given, so everything is denied");
  Server server(snapshot);
  using When = takeover::Inheritance::When;
  const Settings& settings = snapshot->settings;
  auto inheritance = takeover::Inheritance::ask(
      settings.state_dir, arguments.has("--take-over") ? When::always : When::if_stopping);
  NetworkReconciler::Options options{runtime_dir(arguments), arguments.has("--containers-set-dns"),
                                     NetworkReconciler::take_locks(inheritance.descriptors)};
  Listeners listeners{.inherited = std::move(inheritance.descriptors)};
  listeners.add(settings.listen, Bind::only_if_present);
  NetworkReconciler networks(server.health(), server.trust(),
                             std::bind_front(&Server::listen_also, &server), std::move(options));
  networks.adopt(snapshot, listeners);
  if (arguments.has("--sidecar"))
    set_up_sidecar(server, *snapshot, runtime_dir(arguments), listeners);
  if (const auto timeout = await_scrape(arguments)) server.await_last_scrape(*timeout);
  server.on_reload([&](const auto& next) {
    const auto more = std::make_shared<Listeners>();
    networks.adopt(next, *more);
    return [&server, more] { server.listen_also(std::move(*more)); };
  });
  server.on_new_trust([&](const std::string& trust) {
    networks.publish_trust(trust);
    if (arguments.has("--sidecar")) renew_trust(runtime_dir(arguments) / "sidecar", trust);
    // Those that `postern env` has made.
    std::error_code none;
    for (const auto& folder :
         std::filesystem::directory_iterator(settings.state_dir / "public", none))
      renew_trust(folder, trust);
  });
  const bool is_in_a_pod = secure_getenv("KUBERNETES_SERVICE_HOST") != nullptr;
  server.run(std::move(listeners),
             {.inheritance = std::move(inheritance),
              .serves_while_draining = arguments.has("--sidecar") || is_in_a_pod,
              .share = [&] { return networks.share_locks(); },
              .stand_down = [&] { networks.stand_down(); }});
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
       {"--take-over", "", "Replace the server of this state folder, without closing a listener"},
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
