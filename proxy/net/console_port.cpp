#include "proxy/net/console_port.hpp"

#include <string>

#include <sys/socket.h>

#include "proxy/net/abstract_socket.hpp"

namespace postern {
namespace {

std::string console_mark_of(std::uint16_t port) {
  return "postern/console/" + std::to_string(port);
}

}  // namespace

Descriptor mark_console_port(std::uint16_t port) {
  return bind_abstract(console_mark_of(port), SOCK_DGRAM);
}

bool is_console_port(std::uint16_t port) {
  return connect_abstract(console_mark_of(port), SOCK_DGRAM) || errno != ECONNREFUSED;
}

}  // namespace postern
