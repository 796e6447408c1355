// Detects a connection's protocol from its first bytes, and reads the name in a TLS ClientHello.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "policy/refusal.hpp"

namespace postern {

enum class DetectedProtocol : std::uint8_t { undecided, tls, http1, http2, other };
DetectedProtocol detect_protocol(std::string_view bytes);

struct ClientHello {
  static constexpr std::size_t max_bytes = std::size_t{20} << 10;

  std::string server_name;  // Canonical. Empty if there is none.

  // Nothing while it is incomplete. It may span several records.
  static Result<std::optional<ClientHello>> parse(std::string_view bytes);
};

}  // namespace postern
