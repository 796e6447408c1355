#include "proxy/net/abstract_socket.hpp"

#include <cstddef>

#include <sys/socket.h>
#include <sys/un.h>

namespace postern {
namespace {

Descriptor use_abstract(int (*call)(int, const sockaddr*, socklen_t), std::string_view name,
                        int type) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  Descriptor made(socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (made && call(made.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0) return made;
  return Descriptor();
}

}  // namespace

Descriptor bind_abstract(std::string_view name, int type) { return use_abstract(bind, name, type); }

Descriptor connect_abstract(std::string_view name, int type) {
  return use_abstract(connect, name, type);
}

}  // namespace postern
