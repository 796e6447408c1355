// Sockets that are served together, and that stay open while nobody accepts from them.
#pragma once

#include <functional>
#include <string_view>

#include "base/named_descriptors.hpp"
#include "proxy/net/task_group.hpp"

namespace postern {

// It starts paused.
class ListenerGroup {
 public:
  // Runs until it is cancelled.
  using Serve = std::function<Task<>(std::string name, Descriptor socket)>;

  explicit ListenerGroup(Serve serve) : serve_(std::move(serve)) {}

  void add(NamedDescriptor socket);
  void resume();
  // Connections and datagrams then wait in the kernel.
  void pause();
  // For good: a socket that is added later is closed too.
  void close();
  const NamedDescriptors& sockets() const { return sockets_; }

 private:
  enum class State : std::uint8_t { paused, serving, closed };

  void start(const NamedDescriptor& socket);

  Serve serve_;
  State state_ = State::paused;
  NamedDescriptors sockets_;
  TaskGroup tasks_;
};

}  // namespace postern
