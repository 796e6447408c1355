// How postern and the sandbox's first processes talk. The command never has an end of it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "sandbox/native/system.hpp"

namespace postern::confine {

// In the order in which they are said.
enum class Word : char {
  streams,  // postern, to a container: these are the standard streams.
  channel,  // The container: here is my sandbox's channel, and its terminal.
  mapped,   // postern: you have your user and group.
  sockets,  // The sandbox: here are the proxy's.
  trust,    // postern: this is the CA.
  ready,    // The command's process: I am confined, in this mount namespace.
  go,       // postern.
  status,   // The sandbox: the command has stopped or ended so.
  failed,   // The sandbox, at any time: why.
};

struct Note {
  Word word;
  std::string text;
  std::vector<Descriptor> descriptors;
  pid_t sender = 0;  // As the receiver's PID namespace has it.
};

class Channel {
 public:
  // It owns the socket, which is an end that release() has given.
  explicit Channel(int socket);
  static std::pair<Channel, Channel> make_pair();

  int descriptor() const { return socket_.get(); }
  Descriptor release() && { return std::move(socket_); }
  // If the other end has gone, the next receive() shows it.
  void send(Word word, std::string_view text = {},
            std::span<const Descriptor> descriptors = {}) const;
  // Nothing once the other end has gone. Throws std::runtime_error for `failed`.
  std::optional<Note> receive() const;
  // Throws for anything else.
  Note expect(Word word) const;

 private:
  Descriptor socket_;
};

}  // namespace postern::confine
