#include "proxy/takeover/service_manager.hpp"

#include <cstddef>
#include <cstdlib>

#include <sys/socket.h>
#include <sys/un.h>

#include "base/descriptor.hpp"
#include "base/log.hpp"

namespace postern::takeover {

void notify_service_manager(std::string_view state) {
  const char* path = secure_getenv("NOTIFY_SOCKET");
  if (path == nullptr || *path == '\0') return;
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t size = std::string_view(path).copy(address.sun_path, sizeof address.sun_path);
  if (*path == '@') address.sun_path[0] = '\0';  // An abstract name.
  const Descriptor sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (sendto(sender.get(), state.data(), state.size(), MSG_NOSIGNAL,
             reinterpret_cast<const sockaddr*>(&address),
             static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + size)) < 0)
    log_warning("cannot notify the service manager: " + error_text());
}

}  // namespace postern::takeover
