// WebSocket framing: RFC 6455, section 5.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace postern {

// RFC 6455, section 7.4.
enum class CloseCode : std::uint16_t {
  going_away = 1001,
  protocol_error = 1002,
  invalid_text = 1007,
  policy_violation = 1008,
  too_big = 1009,
  service_restart = 1012,
  try_again_later = 1013,
};

}  // namespace postern

namespace postern::websocket {

enum class Opcode : std::uint8_t { continuation, text, binary, close = 8, ping, pong };
using Mask = std::array<char, 4>;

constexpr std::size_t max_control_bytes = 125;

struct FrameHead {
  Opcode opcode = Opcode::continuation;
  bool is_final = true;
  bool has_reserved_bits = false;
  bool has_shortest_length = true;
  std::optional<Mask> mask;
  std::uint64_t length = 0;

  bool is_control() const { return opcode >= Opcode::close; }
};

// Finds the frames in a stream of any bytes, and keeps nothing but a head.
class FrameReader {
 public:
  struct Part {
    bool starts_frame;
    std::string_view payload;
    bool ends_frame;
  };

  // Takes at most one frame's bytes off `input`. Nothing while its head is incomplete.
  std::optional<Part> next(std::string_view& input);

  // Of the frame that the last part belongs to.
  const FrameHead& head() const { return head_; }
  std::string_view head_bytes() const { return head_bytes_; }
  bool is_between_frames() const { return state_ == State::between; }

 private:
  enum class State : std::uint8_t { between, in_head, in_payload };

  State state_ = State::between;
  std::string head_bytes_;
  FrameHead head_;
  std::uint64_t remaining_ = 0;
};

// Masks or unmasks a frame's whole payload.
void apply_mask(std::span<char> payload, Mask mask);

// Frames to a server have a mask, and those to a client have none.
void append_frame(std::string& out, Opcode opcode, std::string_view payload,
                  std::optional<Mask> mask = std::nullopt);

// The code, and as much of the reason as fits.
std::string close_payload(CloseCode code, std::string_view reason);

}  // namespace postern::websocket
