#include "sandbox/vm/link.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

namespace postern::confine {
namespace {

struct Ipv4Endpoint : sockaddr_in {
  Ipv4Endpoint(std::uint32_t address, std::uint16_t port)
      : sockaddr_in{AF_INET, htons(port), {htonl(address)}} {}
  sockaddr* get() { return reinterpret_cast<sockaddr*>(this); }
};

}  // namespace

std::pair<Descriptor, Descriptor> make_stream_pair() {
  std::array<int, 2> ends{};
  must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()),
       "make a pair of sockets");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

GuestLink::GuestLink(Descriptor link, MakeSocket make_socket, Claims& claims)
    : make_socket_(std::move(make_socket)),
      claims_(claims),
      multiplexer_(std::move(link), Multiplexer::Side::host,
                   {[this](std::string_view bytes) { on_message(bytes); },
                    [this](std::string_view header) { return on_open(header); }}) {}

void GuestLink::run(const std::stop_token& stop) {
  const std::stop_callback at_stop(stop, [this] { shutdown(notes_.second.descriptor(), SHUT_WR); });
  try {
    multiplexer_.run(stop);
  } catch (const std::runtime_error& error) {
    notes_.second.send(
        Word::failed,
        std::string("the virtual machine was ended, as it broke the protocol: ") + error.what());
  }
  multiplexer_.close_streams();
  shutdown(notes_.second.descriptor(), SHUT_WR);
}

Descriptor GuestLink::take_stream(Opening::Kind kind) {
  auto [taken, kept] = make_stream_pair();
  unopened_streams_[kind] = std::move(kept);
  return std::move(taken);
}

void GuestLink::tell(Message::Kind kind, std::string payload) {
  multiplexer_.send(encode(Message{kind, std::move(payload)}));
}

void GuestLink::forward(const std::set<std::uint16_t>& publish,
                        const std::set<std::uint16_t>& host_ports) {
  std::set<std::string> headers;
  for (const std::uint16_t port : publish) headers.insert(encode(Opening{.port = port}));
  multiplexer_.listen(headers, [&](const std::string& header) {
    std::vector<Descriptor> listeners;
    Descriptor socket = make_socket_();
    Ipv4Endpoint place(INADDR_LOOPBACK, decode<Opening>(header).port);
    const int on = 1;
    setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(socket.get(), place.get(), sizeof place) == 0 && listen(socket.get(), SOMAXCONN) == 0)
      listeners.push_back(std::move(socket));
    return listeners;
  });
  tell(Message::Kind::host_ports, encode(host_ports));
}

void GuestLink::on_message(std::string_view bytes) {
  const auto message = decode<Message>(bytes);
  if (message.kind > Message::Kind::status) throw std::runtime_error("a message is not a guest's");
  if (message.kind == Message::Kind::ready) {
    // The host would wait for the end of a stream that was never opened.
    if (!unopened_streams_.empty()) throw std::runtime_error("a standard stream is missing");
    notes_.second.send(Word::ready);
  } else {
    notes_.second.send(Word::status, message.payload);
  }
}

Descriptor GuestLink::on_open(std::string_view header) {
  auto opening = decode<Opening>(header);
  if (opening.kind == Opening::Kind::connection) return connect_for(std::move(opening));
  auto stream = unopened_streams_.extract(opening.kind);
  return stream ? std::move(stream.mapped()) : Descriptor();
}

// The claim is in place before the proxy can accept the connection.
Descriptor GuestLink::connect_for(Opening opening) {
  Descriptor socket = make_socket_();
  Ipv4Endpoint source(INADDR_ANY, 0);
  Ipv4Endpoint destination(opening.address, opening.port);
  socklen_t size = sizeof source;
  if (bind(socket.get(), source.get(), size) != 0 ||
      getsockname(socket.get(), source.get(), &size) != 0)
    return Descriptor();
  claims_.add(ntohs(source.sin_port), std::move(opening.caller));
  if (connect(socket.get(), destination.get(), size) != 0 && errno != EINPROGRESS)
    return Descriptor();
  return socket;
}

}  // namespace postern::confine
