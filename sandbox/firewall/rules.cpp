#include "sandbox/firewall/rules.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

#include "config/settings.hpp"

namespace postern {
namespace {

// A reject, unlike a drop, makes a client give up QUIC or IPv6 at once.
constexpr std::string_view refuse_chain = R"(
  chain refuse {
    meta l4proto tcp reject with tcp reset
    reject
  }
)";

// The routing table says who is behind the interface, so these rules name no address. A neighbour
// is an address that is reached through the same interface.
constexpr std::string_view gateway_chains = R"(
  chain sources {{
    type filter hook prerouting priority raw - 10
    iifname "{interface}" fib saddr . iif oif missing drop comment "a forged source"
  }}
  chain capture {{
    type nat hook prerouting priority dstnat - 10
    iifname != "{interface}" return
    fib daddr type unicast fib daddr oifname "{interface}" return comment "a neighbour"
    meta l4proto {{ tcp, udp }} th dport 53 redirect to :{dns}
    meta l4proto tcp redirect to :{transparent}
  }}
  chain to_host {{
    type filter hook input priority filter - 10
    iifname != "{interface}" return
    ct status dnat tcp dport {{ {transparent}, {dns} }} return
    ct status dnat udp dport {dns} return
    ct direction reply ct state established return
    icmpv6 type {{ nd-neighbor-solicit, nd-neighbor-advert, mld2-listener-report }} return
    goto refuse
  }}
  chain through_host {{
    type filter hook forward priority filter - 10
    iifname != "{interface}" return
    oifname "{interface}" return comment "a neighbour"
    ct direction reply ct state established return comment "a published port"
    goto refuse
  }}
)";

// DNS is captured on loopback too, and Docker's resolver is shut on the high ports at which it
// really listens. The last packets of a socket that postern has closed have no owner, so neither
// test of `skuid` holds for them.
constexpr std::string_view sidecar_chains = R"(
  chain capture {{
    type nat hook output priority -110{exemption}
    meta l4proto {{ tcp, udp }} th dport 53 redirect to :{dns}
    fib daddr type local return
    meta l4proto tcp redirect to :{transparent}
  }}
  chain leaving {{
    type filter hook output priority filter - 10{exemption}
    ct direction reply ct state established return
    ip daddr 127.0.0.11 goto refuse comment "Docker's resolver"
    fib daddr type local return
    icmpv6 type {{ nd-router-solicit, nd-neighbor-solicit, nd-neighbor-advert, mld2-listener-report }} ip6 hoplimit {{ 1, 255 }} return
    meta skuid >= 0 goto refuse
    meta l4proto tcp ct state established return comment "a closed socket's last packets"
    goto refuse
  }}
)";

std::string with_refusal(const std::string& chains) {
  return std::string(refuse_chain) + chains.substr(1);
}

std::uint16_t port_of(const std::vector<SocketAddress>& listeners, std::uint16_t usual) {
  if (listeners.empty()) return usual;
  if (listeners.front().port != 0) return listeners.front().port;
  throw std::runtime_error("a redirect needs fixed ports: give --transparent and --dns one, not 0");
}

}  // namespace

RedirectPorts RedirectPorts::of(const ListenSettings& listen) {
  const RedirectPorts usual;
  return {port_of(listen.transparent, usual.transparent), port_of(listen.dns, usual.dns)};
}

std::string table_name(std::string_view network) {
  std::string name = fmt::format("postern_on_{}", network);
  std::replace(name.begin(), name.end(), ':', '/');
  return name;
}

Table gateway_rules(std::string_view network, std::string_view interface, RedirectPorts ports) {
  return {table_name(network),
          with_refusal(fmt::format(gateway_chains, fmt::arg("interface", interface),
                                   fmt::arg("transparent", ports.transparent),
                                   fmt::arg("dns", ports.dns)))};
}

Table sidecar_rules(std::optional<uid_t> proxy_user, RedirectPorts ports,
                    std::optional<gid_t> proxy_group) {
  const auto group = proxy_group ? fmt::format(" meta skgid {}", *proxy_group) : "";
  const auto exemption =
      proxy_user ? fmt::format("\n    meta skuid {}{} return", *proxy_user, group) : "";
  return {std::string(sidecar_table_name),
          with_refusal(fmt::format(sidecar_chains, fmt::arg("exemption", exemption),
                                   fmt::arg("transparent", ports.transparent),
                                   fmt::arg("dns", ports.dns)))};
}

std::string install_script(const Table& table) {
  return fmt::format("{}table inet {} {{{}}}\n", remove_script(table.name), table.name,
                     table.chains);
}

// Adding first makes it no error if the table is not there.
std::string remove_script(std::string_view table) {
  return fmt::format("add table inet {0}\ndelete table inet {0}\n", table);
}

}  // namespace postern
