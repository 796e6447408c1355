// The audit records of connections through `publish` and `host_ports`.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "policy/refusal.hpp"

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
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  bool is_open = false;    // It will have another record when it ends.
  std::uint64_t sent = 0;  // By the sandbox.
  std::uint64_t received = 0;
  std::string message;  // Why it did not end in the ordinary way.
  std::optional<Refusal> refusal;
};

// One JSON object, and a line end.
std::string audit_line(const PortRecord& record);

}  // namespace postern
