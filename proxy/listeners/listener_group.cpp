#include "proxy/listeners/listener_group.hpp"

namespace postern {

void ListenerGroup::add(NamedDescriptor socket) {
  if (state_ == State::closed) return;
  sockets_.push_back(std::move(socket));
  if (state_ == State::serving) start(sockets_.back());
}

void ListenerGroup::start(const NamedDescriptor& socket) {
  tasks_.spawn(serve_(socket.first, duplicate(socket.second)));
}

void ListenerGroup::resume() {
  if (state_ != State::paused) return;
  state_ = State::serving;
  for (const NamedDescriptor& socket : sockets_) start(socket);
}

void ListenerGroup::pause() {
  if (state_ == State::serving) state_ = State::paused;
  tasks_.cancel_all();
}

void ListenerGroup::close() {
  state_ = State::closed;
  tasks_.cancel_all();
  sockets_.clear();
}

}  // namespace postern
