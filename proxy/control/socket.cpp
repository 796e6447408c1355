#include "proxy/control/socket.hpp"

#include <array>
#include <optional>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/files.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

constexpr const char* control_socket_file = "control.sock";

// A socket's path is limited to 107 bytes, so it is named through its folder's descriptor.
class Address {
 public:
  explicit Address(const fs::path& state_dir)
      : folder_(open(state_dir.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {
    fmt::format("/proc/self/fd/{}/{}", folder_.get(), control_socket_file)
        .copy(address_.sun_path, sizeof address_.sun_path - 1);
  }

  // For bind(2) and connect(2).
  bool use(int (*call)(int, const sockaddr*, socklen_t), const Descriptor& socket) const {
    return folder_ && socket &&
           call(socket.get(), reinterpret_cast<const sockaddr*>(&address_), sizeof address_) == 0;
  }

 private:
  Descriptor folder_;
  sockaddr_un address_{.sun_family = AF_UNIX};
};

Descriptor new_socket(int flags = 0) {
  return Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
}

bool is_suspended(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return false;
  const auto status = read_whole(fmt::format("/proc/{}/status", peer.pid));
  return status && status->find("\nState:\tT") != std::string::npos;
}

void await_answer(const Descriptor& socket) {
  constexpr int interval_ms = 200;
  for (pollfd answer{socket.get(), POLLIN, 0}; poll(&answer, 1, interval_ms) == 0;) {
    if (is_suspended(socket))
      throw ServerSuspended("that postern is suspended, and answers only once it is resumed");
  }
}

}  // namespace

Descriptor connect_for_control(const fs::path& state_dir, int flags) {
  Descriptor socket = new_socket(flags);
  return Address(state_dir).use(connect, socket) ? std::move(socket) : Descriptor();
}

bool is_listening(const fs::path& state_dir) {
  return static_cast<bool>(connect_for_control(state_dir));
}

Descriptor listen_for_control(const fs::path& state_dir) {
  const auto path = state_dir / control_socket_file;
  mkdir(state_dir.c_str(), 0700);
  const Address address(state_dir);
  if (is_listening(state_dir))
    throw std::runtime_error(fmt::format("another postern has {}", path.string()));
  unlink(path.c_str());
  Descriptor socket = new_socket(SOCK_NONBLOCK);
  // Nobody can connect before listen(), by when the mode is right.
  if (address.use(bind, socket) && chmod(path.c_str(), 0600) == 0 &&
      listen(socket.get(), SOMAXCONN) == 0)
    return socket;
  throw std::runtime_error(fmt::format("cannot make {}: {}", path.string(), error_text()));
}

bool ask_server(const fs::path& state_dir, std::string_view word,
                const std::function<void(std::string_view)>& on_line) {
  const Descriptor socket = new_socket();
  const auto question = fmt::format("{}\n", word);
  const Address address(state_dir);
  // The backlog of a suspended server fills up, and connect(2) would then wait until it is resumed.
  const timeval patience{.tv_sec = 1};
  setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  if (!address.use(connect, socket) ||
      send(socket.get(), question.data(), question.size(), MSG_NOSIGNAL) < 0) {
    throw std::runtime_error(fmt::format(
        "no postern answers at {} ({}); give the server's --state-dir or --config, as its user",
        (state_dir / control_socket_file).string(), error_text()));
  }
  if (word != "follow") await_answer(socket);
  std::optional<bool> is_ok;
  std::string pending;
  std::array<char, 65536> block;
  for (ssize_t size = 0; (size = read(socket.get(), block.data(), block.size())) > 0;) {
    pending.append(block.data(), size);
    std::size_t start = 0;
    for (std::size_t end = 0; (end = pending.find('\n', start)) != std::string::npos;
         start = end + 1) {
      const auto line = std::string_view(pending).substr(start, end - start);
      if (is_ok) on_line(line);
      if (!is_ok) is_ok = line == "ok";
    }
    pending.erase(0, start);
  }
  if (!is_ok) throw std::runtime_error("the server stopped before it answered");
  return *is_ok;
}

}  // namespace postern
