// git's framing (gitprotocol-common, "pkt-line Format").
#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <fmt/core.h>

namespace postern::git {

constexpr std::size_t length_digits = 4;
constexpr std::size_t max_packet_bytes = 65520;
constexpr std::string_view flush_packet = "0000";

inline std::string packet(std::string_view payload) {
  payload = payload.substr(0, max_packet_bytes - length_digits);
  return fmt::format("{:04x}{}", payload.size() + length_digits, payload);
}

// Of the packet whose digits `bytes` starts with, and 0 for a flush. Nothing if it is not valid.
inline std::optional<std::size_t> packet_length(std::string_view bytes) {
  const std::string_view digits = bytes.substr(0, length_digits);
  std::size_t length = 0;
  if (std::from_chars(digits.begin(), digits.end(), length, 16).ptr != digits.end() ||
      (length > 0 && length <= length_digits) || length > max_packet_bytes) {
    return std::nullopt;
  }
  return length;
}

}  // namespace postern::git
