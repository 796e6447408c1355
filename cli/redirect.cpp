#include <limits>

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/containers.hpp"
#include "sandbox/firewall/docker_dns.hpp"
#include "sandbox/firewall/firewall.hpp"
#include "sandbox/firewall/network.hpp"
#include "sandbox/firewall/node.hpp"
#include "sandbox/firewall/rules.hpp"

namespace postern {
namespace {

// Spelt as for `serve --network`, so that both commands mean the same table.
std::vector<std::string> networks_of(const Arguments& arguments) {
  auto names = arguments.all("--network");
  for (const auto& interface : arguments.all("--interface"))
    names.push_back("interface:" + interface);
  for (const auto& name : names) require_network_name(name);
  if (names.empty() != arguments.has("--sidecar"))
    throw std::runtime_error("give --network NAME or --interface IF, or else --sidecar UID");
  return names;
}

uid_t proxy_user(const std::string& text) {
  const auto user = parse_unsigned(text);
  if (user && *user > 0 && *user < std::numeric_limits<uid_t>::max())
    return static_cast<uid_t>(*user);
  throw std::runtime_error(
      fmt::format("--sidecar takes a user id that postern alone runs as, such as 1337, and that is "
                  "not root's; not '{:.60}'",
                  text));
}

std::optional<gid_t> proxy_group(const Arguments& arguments) {
  const auto text = arguments.one("--sidecar-group");
  if (!text) return std::nullopt;
  const auto group = parse_unsigned(*text);
  if (group && *group < std::numeric_limits<gid_t>::max()) return static_cast<gid_t>(*group);
  throw std::runtime_error(fmt::format("--sidecar-group takes a group id, not '{:.60}'", *text));
}

void require_no_node(const Arguments& arguments) {
  if (!arguments.has("--sidecar") || arguments.has("--whole-machine")) return;
  if (const auto sign = sign_of_a_node()) {
    const bool has_rules = !list_table(std::string(sidecar_table_name)).empty();
    throw std::runtime_error(fmt::format(
        "this is a node's network namespace and not a pod's ({}), and the rules would cut the node "
        "off. Remove hostNetwork or --network host; on a machine that serves one agent alone, give "
        "--whole-machine{}",
        *sign,
        has_rules ? ". Such rules are here already: `redirect remove --sidecar 1337` lifts them"
                  : ""));
  }
}

std::string script_to_remove(const Arguments& arguments) {
  std::string script = arguments.has("--sidecar") ? remove_script(sidecar_table_name) : "";
  for (const auto& name : networks_of(arguments)) script += remove_script(table_name(name));
  return script;
}

std::string script_to_install(const Arguments& arguments, RedirectPorts ports) {
  const auto names = networks_of(arguments);
  if (const auto user = arguments.one("--sidecar"))
    return install_script(sidecar_rules(proxy_user(*user), ports, proxy_group(arguments)));
  std::string script;
  for (const auto& name : names) {
    const Network network = find_network(name);
    if (!arguments.has("--containers-set-dns")) require_no_dns_bypass(network);
    script += install_script(gateway_rules(name, network.interface, ports));
  }
  return script;
}

int redirect(const Arguments& arguments) {
  const auto action = arguments.one("action").value_or("");
  if (action != "install" && action != "remove" && action != "print")
    throw std::runtime_error(
        fmt::format("expected install, remove or print, not '{:.60}'", action));
  Diagnostics diagnostics;
  const Settings settings = load_settings(arguments.flags, diagnostics);
  print_diagnostics(diagnostics);
  if (diagnostics.errors() > 0) return exit_usage;

  if (action == "print") {
    fmt::print("{}", script_to_install(arguments, RedirectPorts::of(settings.listen)));
    return exit_yes;
  }
  require_firewall_rights();  // Or an engine's complaint would hide the cause.
  const std::string script = action == "remove"
                                 ? script_to_remove(arguments)
                                 : script_to_install(arguments, RedirectPorts::of(settings.listen));
  if (action == "install") require_no_node(arguments);
  change_firewall(script);
  return exit_yes;
}

}  // namespace

Command redirect_command() {
  using enum Option::Count;
  return {"redirect",
          "Install, remove or print the firewall rules that send a workload's traffic to postern",
          "sudo postern redirect install --network agents",
          {{"action", "ACTION", "install, remove or print", required},
           {"--network", "NAME", "For a Docker or Podman network; repeatable", any},
           {"--interface", "IF", "For all that comes in by this interface; repeatable", any},
           {"--sidecar", "UID", "For this network namespace, where postern runs as this user"},
           {"--sidecar-group", "GID", "And as this group, without which that user is shut in too"},
           {"--whole-machine", "", "Let --sidecar shut in a host's own network namespace"},
           {"--transparent", "PORT", "Where TCP goes [15001]"},
           {"--dns", "PORT", "Where DNS goes [15053]"},
           containers_set_dns_option(),
           config_option()},
          redirect};
}

}  // namespace postern
