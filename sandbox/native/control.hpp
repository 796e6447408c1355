// The outer end of a sandbox's steps. It takes nothing on trust, since that end may have come from
// a container. Failures throw std::runtime_error.
#pragma once

#include "sandbox/native/job.hpp"
#include "sandbox/native/socket_maker.hpp"
#include "sandbox/native/steps.hpp"

namespace postern::confine {

class Control {
 public:
  // Waits until the sandbox has its network. From then on, signals are caught for the command.
  explicit Control(Channel channel);

  const Channel& channel() const { return channel_; }
  pid_t first_process() const { return first_process_; }
  const Descriptor& signals() const { return signals_; }
  // In the order of ProxySocket.
  std::vector<Descriptor> take_sockets() { return std::move(sockets_); }

  // Returns the command's process once that is confined, and its files are guarded.
  pid_t await_command(const FileGuard& guard) const;
  // Passes on signals and stops, and returns the wait status. `statuses` brings those as notes.
  int follow(Job& job, const Channel& statuses, const FileGuard& guard) const;

  // These two are for any thread.
  Descriptor make_socket(int family) { return socket_maker_->make(family); }
  void end() const;

 private:
  Channel channel_;
  pid_t first_process_ = 0;
  Descriptor process_;  // A pidfd.
  Descriptor signals_;
  std::vector<Descriptor> sockets_;
  std::optional<SocketMaker> socket_maker_;
};

}  // namespace postern::confine
