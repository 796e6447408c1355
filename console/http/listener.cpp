#include "console/http/listener.hpp"

#include <stdexcept>

#include <fmt/core.h>
#include <sys/socket.h>

#include "base/text.hpp"
#include "proxy/net/console_port.hpp"
#include "proxy/net/socket.hpp"

namespace postern::console {
namespace {

constexpr std::string_view usual_address = "127.0.0.1:9902";

SocketAddress loopback_address_in(std::string_view written) {
  written = trim(written);
  const std::size_t colon = written.rfind(':');
  std::string_view host = colon == written.npos ? "" : written.substr(0, colon);
  if (host.empty() || iequals(host, "localhost")) host = "127.0.0.1";
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  const auto ip = IpAddress::parse(has_brackets ? host.substr(1, host.size() - 2) : host);
  const auto port = parse_unsigned(written.substr(colon + 1));
  if (!ip || !port || *port > UINT16_MAX) {
    throw std::runtime_error(
        fmt::format("--listen takes an address and port, such as {} or [::1]:9902, not '{:.60}'",
                    usual_address, written));
  }
  if (ip->is_v4() ? ip->v4_bytes()[0] != 127 : ip != IpAddress::parse("::1")) {
    throw std::runtime_error(fmt::format(
        "the console can grant authority, so it listens on loopback only, and not on {}; from "
        "another machine, use ssh -L",
        ip->text()));
  }
  return {*ip, static_cast<std::uint16_t>(*port)};
}

// The port is marked before it takes a connection.
Listener listen_at(const SocketAddress& address) {
  auto native = NativeAddress::of(address);
  Listener made;
  made.socket = Descriptor(socket(native.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(made.socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (made.socket && bind(made.socket.get(), native.get(), native.size) == 0) {
    made.address = local_address(made.socket.get());
    made.mark = mark_console_port(made.address.port);
    if (made.mark && listen(made.socket.get(), SOMAXCONN) == 0) return made;
  }
  const std::string why = error_text();
  throw std::runtime_error(fmt::format("cannot listen on {}: {}", address.text(), why));
}

}  // namespace

Listener open_listener(const std::optional<std::string>& written) {
  if (written) return listen_at(loopback_address_in(*written));
  const SocketAddress usual = loopback_address_in(usual_address);
  try {
    return listen_at(usual);
  } catch (const std::runtime_error&) {
    return listen_at({usual.ip, 0});
  }
}

}  // namespace postern::console
