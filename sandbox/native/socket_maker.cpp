#include "sandbox/native/socket_maker.hpp"

#include <sys/socket.h>

namespace postern::confine {

Descriptor SocketMaker::make(int family) {
  const std::lock_guard lock(mutex_);
  channel_.send(Word::sockets, std::to_string(family));
  auto note = channel_.receive();
  return note && !note->descriptors.empty() ? std::move(note->descriptors.front()) : Descriptor();
}

bool make_requested_socket(const Channel& requests) {
  const auto note = requests.receive();
  if (!note) return false;
  const Descriptor made(
      socket(std::stoi(note->text), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  requests.send(Word::sockets, "", std::span(&made, made ? 1 : 0));
  return true;
}

}  // namespace postern::confine
