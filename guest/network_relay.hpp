// In a virtual machine: stands where the proxy stands in other sandboxes, and passes each
// connection and each DNS query to the host.
#pragma once

#include "proxy/identity/netlink.hpp"
#include "proxy/identity/process_table.hpp"
#include "sandbox/guest/messages.hpp"
#include "sandbox/guest/multiplexer.hpp"
#include "sandbox/native/socket_maker.hpp"

namespace postern::guest {

// It must last as long as the process, as its threads do.
class NetworkRelay {
 public:
  // The sockets are in the order of ProxySocket.
  NetworkRelay(std::vector<Descriptor> sockets, confine::Multiplexer& host);

  void start();
  void forward(const std::set<std::uint16_t>& host_ports);
  // To a port of the sandbox's loopback. None if nothing listens there.
  Descriptor connect_inside(std::uint16_t port);

 private:
  void accept_connections();
  void answer_queries();
  confine::Claim caller_of(int client, const SocketAddress& original);
  std::vector<Descriptor> listen_inside(std::uint16_t port);

  std::vector<Descriptor> sockets_;
  confine::Multiplexer& host_;
  confine::SocketMaker socket_maker_;
  Conntrack conntrack_;
  SocketTable socket_table_;
  ProcessTable processes_;
};

}  // namespace postern::guest
