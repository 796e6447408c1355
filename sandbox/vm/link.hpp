// The host's end of the one link to a guest, whose every byte may be hostile. The guest's
// connections are made again from QEMU's network namespace, where they lead to the proxy and
// nowhere else.
#pragma once

#include <array>

#include "sandbox/guest/messages.hpp"
#include "sandbox/guest/multiplexer.hpp"
#include "sandbox/native/channel.hpp"

namespace postern::confine {

class GuestLink {
 public:
  // Gives a non-blocking TCP socket in that namespace, or none.
  using MakeSocket = std::function<Descriptor()>;

  GuestLink(Descriptor link, MakeSocket make_socket, Claims& claims);

  // Until the link ends, and with it the notes.
  void run(const std::stop_token& stop);
  // Has the guest's `ready` and its statuses, and `failed` if it breaks the protocol.
  const Channel& notes() const { return notes_.first; }
  Multiplexer& multiplexer() { return multiplexer_; }

  // The host's end of a standard stream or the terminal. Each is taken before run().
  Descriptor take_stream(Opening::Kind kind);

  // These two are for any thread.
  void tell(Message::Kind kind, std::string payload = {});
  void forward(const std::set<std::uint16_t>& publish, const std::set<std::uint16_t>& host_ports);

 private:
  void on_message(std::string_view bytes);
  Descriptor on_open(std::string_view header);
  Descriptor connect_for(Opening opening);

  MakeSocket make_socket_;
  Claims& claims_;
  std::pair<Channel, Channel> notes_ = Channel::make_pair();
  std::map<Opening::Kind, Descriptor> unopened_streams_;
  Multiplexer multiplexer_;
};

std::pair<Descriptor, Descriptor> make_stream_pair();

}  // namespace postern::confine
