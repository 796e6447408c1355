#include "proxy/identity/netlink.hpp"

#include <cstring>

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
// After netinet/in.h, whose names they would otherwise define again.
#include <linux/inet_diag.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>
#include <linux/sock_diag.h>

#include "base/netlink.hpp"

namespace postern {
namespace {

Descriptor netlink_or_copy(int family, int made) {
  return made < 0 ? open_netlink(family) : Descriptor(fcntl(made, F_DUPFD_CLOEXEC, 0));
}

std::string_view bytes_of(const IpAddress& address) {
  const std::string_view all(reinterpret_cast<const char*>(address.bytes.data()),
                             address.bytes.size());
  return address.is_v4() ? all.substr(12) : all;
}

void put_reply_tuple(NetlinkBatch& question, const SocketAddress& source,
                     const SocketAddress& destination) {
  const bool is_v4 = source.ip.is_v4();
  question.nest(CTA_TUPLE_REPLY, [&] {
    question.nest(CTA_TUPLE_IP, [&] {
      question.bytes(is_v4 ? CTA_IP_V4_SRC : CTA_IP_V6_SRC, bytes_of(source.ip));
      question.bytes(is_v4 ? CTA_IP_V4_DST : CTA_IP_V6_DST, bytes_of(destination.ip));
    });
    question.nest(CTA_TUPLE_PROTO, [&] {
      question.raw(CTA_PROTO_NUM, std::uint8_t{IPPROTO_TCP});
      question.raw(CTA_PROTO_SRC_PORT, htons(source.port));
      question.raw(CTA_PROTO_DST_PORT, htons(destination.port));
    });
  });
}

inet_diag_msg socket_in(std::string_view answer) {
  inet_diag_msg socket{};
  answer.copy(reinterpret_cast<char*>(&socket), sizeof socket);
  return socket;
}

IpAddress address_of(int family, const void* bytes) {
  return family == AF_INET ? IpAddress::from_v4(bytes) : IpAddress::from_v6(bytes);
}

}  // namespace

Conntrack::Conntrack(int made) : netlink_(netlink_or_copy(NETLINK_NETFILTER, made)) {}

std::optional<SocketAddress> Conntrack::true_source(const SocketAddress& peer,
                                                    const SocketAddress& local) {
  const std::uint8_t family = peer.ip.is_v4() ? AF_INET : AF_INET6;
  NetlinkBatch question;
  question.begin(NFNL_SUBSYS_CTNETLINK << 8 | IPCTNL_MSG_CT_GET, 0, nfgenmsg{family});
  put_reply_tuple(question, local, peer);
  std::optional<SocketAddress> source;
  question.send(netlink_.get(), [&](std::string_view answer) {
    const auto tuple = netlink_attribute(answer.substr(sizeof(nfgenmsg)), CTA_TUPLE_ORIG);
    const auto ip = netlink_attribute(netlink_attribute(tuple, CTA_TUPLE_IP),
                                      family == AF_INET ? CTA_IP_V4_SRC : CTA_IP_V6_SRC);
    const auto port =
        netlink_attribute(netlink_attribute(tuple, CTA_TUPLE_PROTO), CTA_PROTO_SRC_PORT);
    if (ip.size() != bytes_of(peer.ip).size() || port.size() != sizeof(in_port_t)) return;
    in_port_t number = 0;
    std::memcpy(&number, port.data(), sizeof number);
    source = {address_of(family, ip.data()), ntohs(number)};
  });
  return source;
}

SocketTable::SocketTable(int made) : netlink_(netlink_or_copy(NETLINK_SOCK_DIAG, made)) {}

std::optional<std::uint32_t> SocketTable::find(const SocketAddress& source,
                                               const SocketAddress& destination) {
  inet_diag_req_v2 wanted{};
  wanted.sdiag_family = source.ip.is_v4() ? AF_INET : AF_INET6;
  wanted.sdiag_protocol = IPPROTO_TCP;
  wanted.id = {.idiag_sport = htons(source.port),
               .idiag_dport = htons(destination.port),
               .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
  std::memcpy(wanted.id.idiag_src, bytes_of(source.ip).data(), bytes_of(source.ip).size());
  std::memcpy(wanted.id.idiag_dst, bytes_of(destination.ip).data(),
              bytes_of(destination.ip).size());
  NetlinkBatch question;
  question.begin(SOCK_DIAG_BY_FAMILY, 0, wanted);
  std::optional<std::uint32_t> inode;
  question.send(netlink_.get(), [&](std::string_view answer) {
    // With no connection to show, the kernel shows a listener on the source's port.
    if (socket_in(answer).idiag_state != TCP_LISTEN) inode = socket_in(answer).idiag_inode;
  });
  return inode;
}

std::vector<std::uint32_t> SocketTable::find_all(const IpAddress& source,
                                                 const SocketAddress& destination) {
  std::vector<std::uint32_t> inodes;
  // An IPv6 socket can hold an IPv4 connection.
  for (const int family : {AF_INET, AF_INET6}) {
    inet_diag_req_v2 wanted{};
    wanted.sdiag_family = static_cast<std::uint8_t>(family);
    wanted.sdiag_protocol = IPPROTO_TCP;
    wanted.idiag_states = 1U << TCP_ESTABLISHED;
    wanted.id.idiag_dport = htons(destination.port);
    NetlinkBatch question;
    question.begin(SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, wanted);
    question.send(netlink_.get(), [&](std::string_view answer) {
      const inet_diag_msg one = socket_in(answer);
      if (address_of(family, one.id.idiag_src) == source &&
          address_of(family, one.id.idiag_dst) == destination.ip) {
        inodes.push_back(one.idiag_inode);
      }
    });
  }
  return inodes;
}

}  // namespace postern
