#include "proxy/control/beacon.hpp"

#include <array>
#include <chrono>
#include <climits>
#include <random>
#include <utility>

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "proxy/net/abstract_socket.hpp"
#include "proxy/net/loop.hpp"

namespace postern {
namespace {

constexpr std::chrono::milliseconds beacon_pause{10};
constexpr int beacon_timeout_ms = 200;

std::string beacon_prefix() { return fmt::format("postern/beacon/v1/{}/", geteuid()); }

// Anybody can bind, or connect to, an abstract name.
bool is_with_own_user(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

}  // namespace

Task<> announce_state_dir(std::filesystem::path state_dir) {
  std::error_code no_working_folder;
  const std::string path = std::filesystem::absolute(state_dir, no_working_folder);
  std::random_device random;
  Descriptor bound = bind_abstract(
      fmt::format("{}{:08x}{:08x}", beacon_prefix(), random(), random()), SOCK_STREAM);
  if (!bound || listen(bound.get(), 16) != 0) co_return;
  AsyncFd listener(std::move(bound));
  while (true) {
    Descriptor client(accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!client && errno == EAGAIN) {
      listener.read_would_block();
      co_await listener.readable();
      continue;
    }
    if (client && is_with_own_user(client))
      send(client.get(), path.data(), path.size(), MSG_NOSIGNAL);
    client = Descriptor();
    co_await wait_until(Clock::now() + beacon_pause);
  }
}

std::vector<std::filesystem::path> newly_announced_state_dirs(std::set<std::string>& heard) {
  const std::string table = read_whole("/proc/net/unix").value_or("");
  const std::string start = " @" + beacon_prefix();
  std::set<std::string> still_there;
  std::vector<std::filesystem::path> found;
  for (std::size_t at = 0; (at = table.find(start, at)) != std::string::npos; at += start.size()) {
    const std::string name(cut(std::string_view(table).substr(at + 2), '\n').first);
    if (!still_there.insert(name).second || heard.contains(name)) continue;
    const Descriptor socket = connect_abstract(name, SOCK_STREAM);
    if (socket && !is_with_own_user(socket)) continue;
    std::array<char, PATH_MAX> path{};
    pollfd answer{socket.get(), POLLIN, 0};
    const ssize_t size = socket && poll(&answer, 1, beacon_timeout_ms) == 1
                             ? read(socket.get(), path.data(), path.size())
                             : 0;
    if (size > 0) {
      found.emplace_back(std::string(path.data(), size));
    } else {
      still_there.erase(name);  // It is busy or suspended, and is asked again.
    }
  }
  heard = std::move(still_there);
  return found;
}

}  // namespace postern
