#include "proxy/identity/netlink.hpp"

#include <cstring>

#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
// After netinet/in.h, whose names they would otherwise define again.
#include <linux/inet_diag.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>
#include <linux/sock_diag.h>

namespace postern {
namespace {

struct NetlinkRequest {
  alignas(nlmsghdr) std::array<char, 256> bytes{};
  nlmsghdr* header = mnl_nlmsg_put_header(bytes.data());

  template <class Body>
  Body& begin(std::uint16_t type, std::uint16_t flags) {
    header->nlmsg_type = type;
    header->nlmsg_flags = NLM_F_REQUEST | flags;
    return *static_cast<Body*>(mnl_nlmsg_put_extra_header(header, sizeof(Body)));
  }
};

std::string_view bytes_of(const IpAddress& address) {
  const std::string_view all(reinterpret_cast<const char*>(address.bytes.data()),
                             address.bytes.size());
  return address.is_v4() ? all.substr(12) : all;
}

// The payload of the attribute of this type, if it is among `attributes`.
std::string_view attribute(std::string_view attributes, int type) {
  const char* end = attributes.data() + attributes.size();
  for (const auto* one = reinterpret_cast<const nlattr*>(attributes.data());
       mnl_attr_ok(one, static_cast<int>(end - reinterpret_cast<const char*>(one)));
       one = mnl_attr_next(one)) {
    if (mnl_attr_get_type(one) == type)
      return {static_cast<const char*>(mnl_attr_get_payload(one)), mnl_attr_get_payload_len(one)};
  }
  return {};
}

void put_reply_tuple(nlmsghdr* header, const SocketAddress& source,
                     const SocketAddress& destination) {
  const bool is_v4 = source.ip.is_v4();
  nlattr* tuple = mnl_attr_nest_start(header, CTA_TUPLE_REPLY);
  nlattr* addresses = mnl_attr_nest_start(header, CTA_TUPLE_IP);
  mnl_attr_put(header, is_v4 ? CTA_IP_V4_SRC : CTA_IP_V6_SRC, bytes_of(source.ip).size(),
               bytes_of(source.ip).data());
  mnl_attr_put(header, is_v4 ? CTA_IP_V4_DST : CTA_IP_V6_DST, bytes_of(destination.ip).size(),
               bytes_of(destination.ip).data());
  mnl_attr_nest_end(header, addresses);
  nlattr* ports = mnl_attr_nest_start(header, CTA_TUPLE_PROTO);
  mnl_attr_put_u8(header, CTA_PROTO_NUM, IPPROTO_TCP);
  mnl_attr_put_u16(header, CTA_PROTO_SRC_PORT, htons(source.port));
  mnl_attr_put_u16(header, CTA_PROTO_DST_PORT, htons(destination.port));
  mnl_attr_nest_end(header, ports);
  mnl_attr_nest_end(header, tuple);
}

const inet_diag_msg& socket_in(const nlmsghdr& answer) {
  return *static_cast<const inet_diag_msg*>(mnl_nlmsg_get_payload(&answer));
}

IpAddress address_of(int family, const void* bytes) {
  return family == AF_INET ? IpAddress::from_v4(bytes) : IpAddress::from_v6(bytes);
}

}  // namespace

Netlink::Netlink(int family, int made)
    : socket_(made < 0 ? mnl_socket_open2(family, SOCK_CLOEXEC)
                       : mnl_socket_fdopen(fcntl(made, F_DUPFD_CLOEXEC, 0)),
              mnl_socket_close) {}

bool Netlink::ask(nlmsghdr& question, const std::function<void(const nlmsghdr&)>& on_answer) {
  question.nlmsg_seq = ++sequence_;
  if (!socket_ || mnl_socket_sendto(socket_.get(), &question, question.nlmsg_len) < 0) return false;
  const auto pass_on = [](const nlmsghdr* answer, void* data) {
    (*static_cast<const std::function<void(const nlmsghdr&)>*>(data))(*answer);
    return MNL_CB_OK;
  };
  alignas(nlmsghdr) std::array<char, 32768> buffer;
  int status = MNL_CB_OK;
  do {
    const ssize_t size = mnl_socket_recvfrom(socket_.get(), buffer.data(), buffer.size());
    if (size < 0) return false;
    status = mnl_cb_run(buffer.data(), size, sequence_, 0, pass_on,
                        const_cast<void*>(static_cast<const void*>(&on_answer)));
  } while (status == MNL_CB_OK && (question.nlmsg_flags & NLM_F_DUMP) != 0);
  return status != MNL_CB_ERROR;
}

Conntrack::Conntrack(int made) : netlink_(NETLINK_NETFILTER, made) {}

std::optional<SocketAddress> Conntrack::true_source(const SocketAddress& peer,
                                                    const SocketAddress& local) {
  const int family = peer.ip.is_v4() ? AF_INET : AF_INET6;
  NetlinkRequest question;
  question.begin<nfgenmsg>(NFNL_SUBSYS_CTNETLINK << 8 | IPCTNL_MSG_CT_GET, 0).nfgen_family =
      static_cast<std::uint8_t>(family);
  put_reply_tuple(question.header, local, peer);
  std::optional<SocketAddress> source;
  netlink_.ask(*question.header, [&](const nlmsghdr& answer) {
    const std::string_view payload(static_cast<const char*>(mnl_nlmsg_get_payload(&answer)),
                                   mnl_nlmsg_get_payload_len(&answer));
    const auto tuple = attribute(payload.substr(sizeof(nfgenmsg)), CTA_TUPLE_ORIG);
    const auto ip = attribute(attribute(tuple, CTA_TUPLE_IP),
                              family == AF_INET ? CTA_IP_V4_SRC : CTA_IP_V6_SRC);
    const auto port = attribute(attribute(tuple, CTA_TUPLE_PROTO), CTA_PROTO_SRC_PORT);
    if (ip.size() != bytes_of(peer.ip).size() || port.size() != sizeof(in_port_t)) return;
    in_port_t number = 0;
    std::memcpy(&number, port.data(), sizeof number);
    source = {address_of(family, ip.data()), ntohs(number)};
  });
  return source;
}

SocketTable::SocketTable(int made) : netlink_(NETLINK_SOCK_DIAG, made) {}

std::optional<std::uint32_t> SocketTable::find(const SocketAddress& source,
                                               const SocketAddress& destination) {
  NetlinkRequest question;
  auto& wanted = question.begin<inet_diag_req_v2>(SOCK_DIAG_BY_FAMILY, 0);
  wanted.sdiag_family = source.ip.is_v4() ? AF_INET : AF_INET6;
  wanted.sdiag_protocol = IPPROTO_TCP;
  wanted.id = {.idiag_sport = htons(source.port),
               .idiag_dport = htons(destination.port),
               .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
  std::memcpy(wanted.id.idiag_src, bytes_of(source.ip).data(), bytes_of(source.ip).size());
  std::memcpy(wanted.id.idiag_dst, bytes_of(destination.ip).data(),
              bytes_of(destination.ip).size());
  std::optional<std::uint32_t> inode;
  netlink_.ask(*question.header, [&](const nlmsghdr& answer) {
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
    NetlinkRequest question;
    auto& wanted = question.begin<inet_diag_req_v2>(SOCK_DIAG_BY_FAMILY, NLM_F_DUMP);
    wanted.sdiag_family = static_cast<std::uint8_t>(family);
    wanted.sdiag_protocol = IPPROTO_TCP;
    wanted.idiag_states = 1U << TCP_ESTABLISHED;
    wanted.id.idiag_dport = htons(destination.port);
    netlink_.ask(*question.header, [&](const nlmsghdr& answer) {
      const inet_diag_msg& one = socket_in(answer);
      if (address_of(family, one.id.idiag_src) == source &&
          address_of(family, one.id.idiag_dst) == destination.ip) {
        inodes.push_back(one.idiag_inode);
      }
    });
  }
  return inodes;
}

}  // namespace postern
