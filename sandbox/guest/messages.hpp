// What postern and a virtual machine say to each other, over a Multiplexer.
#pragma once

#include "sandbox/guest/claims.hpp"
#include "sandbox/guest/guest_plan.hpp"

namespace postern::confine {

struct Message {
  enum class Kind : std::uint8_t {
    // From the guest.
    ready,
    status,  // The wait status, in decimal.
    // From the host, each with an encoded value.
    go,          // As `clock`.
    signal,      // CaughtSignal.
    resize,      // winsize.
    host_ports,  // A set.
    clock,       // timespec.
  };

  Kind kind{};
  std::string payload;
};

// The header of a stream. The host opens only connections, to a port of the guest's loopback.
struct Opening {
  // The first three have the numbers of their descriptors.
  enum class Kind : std::uint8_t { input, output, errors, terminal, connection };

  Kind kind = Kind::connection;
  std::uint32_t address = 0;  // IPv4, in the host's byte order.
  std::uint16_t port = 0;
  Claim caller;
};

// Those that the guest opens before it is ready.
inline std::vector<Opening::Kind> streams_of(const std::optional<TerminalPlan>& planned) {
  using enum Opening::Kind;
  if (!planned) return {input, output, errors};
  return planned->has_errors ? std::vector{terminal} : std::vector{terminal, errors};
}

inline auto fields_of(Message& message) { return std::tie(message.kind, message.payload); }
inline auto fields_of(Opening& opening) {
  return std::tie(opening.kind, opening.address, opening.port, opening.caller);
}

}  // namespace postern::confine
