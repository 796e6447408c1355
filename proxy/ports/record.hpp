// The audit records of connections through `publish` and `host_ports`.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "policy/address.hpp"

namespace postern {

struct ForwardedPort {
  enum class Direction : std::uint8_t { into_sandbox, to_host };

  Direction direction;
  std::uint16_t number;

  std::string_view key() const {
    return direction == Direction::into_sandbox ? "sandbox.publish" : "sandbox.host_ports";
  }
  auto operator<=>(const ForwardedPort&) const = default;
};

struct PortRecord {
  ForwardedPort port;
  std::uint64_t id = 0;
  IpAddress source;
  std::string policy_version;  // When the connection was accepted.
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  bool is_open = false;    // It will have another record when it ends.
  std::uint64_t sent = 0;  // By the sandbox.
  std::uint64_t received = 0;
  std::string message;  // Why it did not end in the ordinary way.
};

// One JSON object, and a line end.
std::string audit_line(const PortRecord& record);

}  // namespace postern
