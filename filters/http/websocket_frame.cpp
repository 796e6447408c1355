#include "filters/http/websocket_frame.hpp"

#include <algorithm>
#include <cstring>

namespace postern::websocket {
namespace {

constexpr unsigned top_bit = 0x80;
constexpr unsigned length_in_2_bytes = 126;
constexpr unsigned length_in_8_bytes = 127;

unsigned byte_at(std::string_view bytes, std::size_t index) {
  return static_cast<unsigned char>(bytes[index]);
}

std::size_t extra_length_bytes(unsigned first) {
  if (first == length_in_8_bytes) return 8;
  return first == length_in_2_bytes ? 2 : 0;
}

unsigned first_length_byte(std::uint64_t length) {
  if (length > 0xffff) return length_in_8_bytes;
  return static_cast<unsigned>(std::min<std::uint64_t>(length, length_in_2_bytes));
}

// As far as its start tells.
std::size_t head_size(std::string_view start) {
  if (start.size() < 2) return 2;
  const unsigned second = byte_at(start, 1);
  return 2 + extra_length_bytes(second & ~top_bit) + ((second & top_bit) != 0 ? sizeof(Mask) : 0);
}

FrameHead parse_head(std::string_view bytes) {
  const unsigned first = byte_at(bytes, 0);
  const unsigned short_length = byte_at(bytes, 1) & ~top_bit;
  const std::size_t extra = extra_length_bytes(short_length);
  FrameHead head{.opcode = static_cast<Opcode>(first & 0x0f),
                 .is_final = (first & top_bit) != 0,
                 .has_reserved_bits = (first & 0x70) != 0,
                 .length = extra == 0 ? short_length : 0};
  for (std::size_t index = 0; index < extra; ++index)
    head.length = head.length << 8 | byte_at(bytes, 2 + index);
  head.has_shortest_length = first_length_byte(head.length) == short_length;
  if (bytes.size() > 2 + extra) bytes.copy(head.mask.emplace().data(), sizeof(Mask), 2 + extra);
  return head;
}

void append_big_endian(std::string& out, std::uint64_t number, std::size_t bytes) {
  while (bytes-- > 0) out += static_cast<char>(number >> (8 * bytes));
}

}  // namespace

std::optional<FrameReader::Part> FrameReader::next(std::string_view& input) {
  const bool starts_frame = state_ != State::in_payload;
  if (starts_frame) {
    if (state_ == State::between) head_bytes_.clear();
    state_ = State::in_head;
    while (const std::size_t missing = head_size(head_bytes_) - head_bytes_.size()) {
      if (input.empty()) return std::nullopt;
      head_bytes_ += input.substr(0, missing);
      input.remove_prefix(std::min(missing, input.size()));
    }
    head_ = parse_head(head_bytes_);
    remaining_ = head_.length;
  }
  const auto payload = input.substr(0, remaining_);
  input.remove_prefix(payload.size());
  remaining_ -= payload.size();
  state_ = remaining_ == 0 ? State::between : State::in_payload;
  return Part{starts_frame, payload, remaining_ == 0};
}

void apply_mask(std::span<char> payload, Mask mask) {
  std::uint32_t key = 0;
  std::memcpy(&key, mask.data(), sizeof key);
  std::size_t at = 0;
  for (std::uint32_t word = 0; at + sizeof word <= payload.size(); at += sizeof word) {
    std::memcpy(&word, &payload[at], sizeof word);
    word ^= key;
    std::memcpy(&payload[at], &word, sizeof word);
  }
  for (; at < payload.size(); ++at) payload[at] = static_cast<char>(payload[at] ^ mask[at % 4]);
}

void append_frame(std::string& out, Opcode opcode, std::string_view payload,
                  std::optional<Mask> mask) {
  const unsigned short_length = first_length_byte(payload.size());
  out += static_cast<char>(top_bit | static_cast<unsigned>(opcode));
  out += static_cast<char>((mask ? top_bit : 0) | short_length);
  append_big_endian(out, payload.size(), extra_length_bytes(short_length));
  if (mask) out.append(mask->data(), mask->size());
  out += payload;
  if (mask) apply_mask(std::span(out).last(payload.size()), *mask);
}

std::string close_payload(CloseCode code, std::string_view reason) {
  std::string payload;
  append_big_endian(payload, static_cast<std::uint16_t>(code), 2);
  std::size_t size = std::min(reason.size(), max_control_bytes - payload.size());
  // Half a character would make the client fail the connection, and hide the code.
  while (size > 0 && size < reason.size() && (byte_at(reason, size) & 0xc0) == top_bit) --size;
  return payload.append(reason.substr(0, size));
}

}  // namespace postern::websocket
