#include "sandbox/native/loopback.hpp"

#include <array>
#include <functional>

#include <net/if.h>
#include <netinet/in.h>
#include <netinet/ip.h>
// After netinet/in.h, whose names they would otherwise define again.
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/rtnetlink.h>

#include "base/netlink.hpp"
#include "sandbox/native/port_watch.hpp"

namespace postern::confine {
namespace {

constexpr int loopback_index = 1;
// 192.0.0.2, which never appears on a network (RFC 7335). Resolvers take a machine that has only
// 127.0.0.1 to be offline.
constexpr std::uint32_t own_address = 0xc000'0002;
// The command cannot bind ports under 1024, so these are in no server's way.
constexpr std::uint16_t transparent_port = 1;
constexpr std::uint16_t dns_port = 53;
constexpr const char* table_name = "postern";

// Running `ip` and `nft` would take longer than all the rest of the start.
void apply(const NetlinkBatch& batch, const Descriptor& socket, std::string_view action) {
  if (!batch.send(socket.get())) must(-1, action);
}

Descriptor netlink(int family) {
  return must_open(open_netlink(family).release(), "open a netlink socket");
}

// ip link set lo up; ip address add 192.0.0.2 dev lo; ip route add default dev lo
void route_all_to_loopback() {
  NetlinkBatch batch;
  batch.begin(RTM_NEWLINK, 0,
              ifinfomsg{.ifi_index = loopback_index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP});
  batch.begin(RTM_NEWADDR, NLM_F_CREATE,
              ifaddrmsg{.ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = loopback_index});
  batch.big_endian(IFA_LOCAL, own_address);
  batch.begin(RTM_NEWROUTE, NLM_F_CREATE,
              rtmsg{.rtm_family = AF_INET,
                    .rtm_table = RT_TABLE_MAIN,
                    .rtm_protocol = RTPROT_BOOT,
                    .rtm_scope = RT_SCOPE_LINK,
                    .rtm_type = RTN_UNICAST});
  batch.raw(RTA_OIF, loopback_index);
  apply(batch, netlink(NETLINK_ROUTE), "set up the sandbox's loopback");
}

// Chromium takes a machine with nothing but loopback to be offline. Both ends of this pair stay
// inside, and no route leads to it.
// ip link add eth0 type veth; ip link set eth0 up; ip link set veth0 up; ip address add ...
void add_idle_interface() {
  const Descriptor routing = netlink(NETLINK_ROUTE);
  constexpr std::string_view action = "add an interface";
  NetlinkBatch pair;
  pair.begin(RTM_NEWLINK, NLM_F_CREATE, ifinfomsg{});
  pair.text(IFLA_IFNAME, "eth0");
  pair.nest(IFLA_LINKINFO, [&] { pair.text(IFLA_INFO_KIND, "veth"); });
  try {
    apply(pair, routing, action);
  } catch (const std::system_error&) {
    return;  // The kernel has no veth, and nothing else needs it.
  }
  NetlinkBatch batch;
  for (const char* name : {"veth0", "eth0"}) {
    batch.begin(RTM_NEWLINK, 0, ifinfomsg{.ifi_flags = IFF_UP, .ifi_change = IFF_UP});
    batch.text(IFLA_IFNAME, name);
  }
  batch.begin(
      RTM_NEWADDR, NLM_F_CREATE,
      ifaddrmsg{.ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = if_nametoindex("eth0")});
  batch.big_endian(IFA_LOCAL, own_address);
  apply(batch, routing, action);
}

// One nftables chain, on the way out.
class Chain {
 public:
  Chain() {
    mark(NFNL_MSG_BATCH_BEGIN);
    create(NFT_MSG_NEWTABLE);
    batch_.text(NFTA_TABLE_NAME, table_name);
    create(NFT_MSG_NEWCHAIN);
    batch_.text(NFTA_CHAIN_TABLE, table_name);
    batch_.text(NFTA_CHAIN_NAME, table_name);
    batch_.text(NFTA_CHAIN_TYPE, "nat");
    batch_.nest(NFTA_CHAIN_HOOK, [&] {
      batch_.big_endian(NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT);
      batch_.big_endian(NFTA_HOOK_PRIORITY, 0);
    });
  }

  void redirect(std::uint8_t protocol, std::uint16_t port,
                const std::function<void()>& conditions) {
    create(NFT_MSG_NEWRULE);
    batch_.text(NFTA_RULE_TABLE, table_name);
    batch_.text(NFTA_RULE_CHAIN, table_name);
    batch_.nest(NFTA_RULE_EXPRESSIONS, [&] {
      require(NFT_PAYLOAD_NETWORK_HEADER, offsetof(iphdr, protocol), NFT_CMP_EQ, protocol);
      conditions();
      expression("immediate", [&] {
        batch_.big_endian(NFTA_IMMEDIATE_DREG, NFT_REG_1);
        batch_.nest(NFTA_IMMEDIATE_DATA, [&] { batch_.raw(NFTA_DATA_VALUE, htons(port)); });
      });
      expression("redir", [&] { batch_.big_endian(NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1); });
    });
  }

  template <class T>
  void require(nft_payload_bases header, std::uint32_t offset, nft_cmp_ops relation, T value) {
    expression("payload", [&] {
      batch_.big_endian(NFTA_PAYLOAD_DREG, NFT_REG_1);
      batch_.big_endian(NFTA_PAYLOAD_BASE, header);
      batch_.big_endian(NFTA_PAYLOAD_OFFSET, offset);
      batch_.big_endian(NFTA_PAYLOAD_LEN, sizeof value);
    });
    expression("cmp", [&] {
      batch_.big_endian(NFTA_CMP_SREG, NFT_REG_1);
      batch_.big_endian(NFTA_CMP_OP, relation);
      batch_.nest(NFTA_CMP_DATA, [&] { batch_.raw(NFTA_DATA_VALUE, value); });
    });
  }

  void install(const Descriptor& socket) {
    mark(NFNL_MSG_BATCH_END);
    apply(batch_, socket,
          "redirect the sandbox's connections, which takes the kernel modules nf_tables, "
          "nft_chain_nat and nft_redir");
  }

 private:
  void mark(int type) { batch_.begin(type, 0, nfgenmsg{.res_id = htons(NFNL_SUBSYS_NFTABLES)}); }
  void create(int type) {
    batch_.begin(NFNL_SUBSYS_NFTABLES << 8 | type, NLM_F_CREATE | NLM_F_APPEND,
                 nfgenmsg{NFPROTO_IPV4});
  }
  void expression(const char* name, const std::function<void()>& fill) {
    batch_.nest(NFTA_LIST_ELEM, [&] {
      batch_.text(NFTA_EXPR_NAME, name);
      batch_.nest(NFTA_EXPR_DATA, fill);
    });
  }

  NetlinkBatch batch_;
};

// udp dport 53 redirect to :53; tcp dport 53 redirect to :53
// ip protocol tcp ip daddr != { 127.0.0.0/8, 192.0.0.2 } redirect to :1
void redirect_to_proxy(const Descriptor& netfilter) {
  constexpr std::uint32_t destination_port = 2;
  Chain chain;
  for (const std::uint8_t protocol : std::array<std::uint8_t, 2>{IPPROTO_UDP, IPPROTO_TCP}) {
    chain.redirect(protocol, dns_port, [&] {
      chain.require(NFT_PAYLOAD_TRANSPORT_HEADER, destination_port, NFT_CMP_EQ, htons(dns_port));
    });
  }
  chain.redirect(IPPROTO_TCP, transparent_port, [&] {
    chain.require(NFT_PAYLOAD_NETWORK_HEADER, offsetof(iphdr, daddr), NFT_CMP_NEQ,
                  std::uint8_t{IN_LOOPBACKNET});
    chain.require(NFT_PAYLOAD_NETWORK_HEADER, offsetof(iphdr, daddr), NFT_CMP_NEQ,
                  htonl(own_address));
  });
  chain.install(netfilter);
}

Descriptor bound(int type, std::uint16_t port) {
  constexpr std::string_view action = "listen inside the sandbox";
  Descriptor made = must_open(socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), action);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  must(bind(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), action);
  if (type == SOCK_STREAM) must(listen(made.get(), SOMAXCONN), action);
  return made;
}

}  // namespace

bool is_proxy_port(std::uint16_t port) { return port == transparent_port || port == dns_port; }

std::vector<Descriptor> set_up_loopback() {
  route_all_to_loopback();
  add_idle_interface();
  std::vector<Descriptor> sockets;
  sockets.push_back(bound(SOCK_STREAM, transparent_port));
  sockets.push_back(bound(SOCK_STREAM, dns_port));
  sockets.push_back(bound(SOCK_DGRAM, dns_port));
  sockets.push_back(netlink(NETLINK_SOCK_DIAG));
  sockets.push_back(netlink(NETLINK_NETFILTER));
  sockets.push_back(open_reset_tap(AF_INET));
  sockets.push_back(open_reset_tap(AF_INET6));
  redirect_to_proxy(sockets[conntrack]);
  return sockets;
}

}  // namespace postern::confine
