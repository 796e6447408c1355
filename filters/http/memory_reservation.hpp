#pragma once

#include <cstddef>
#include <cstdint>

namespace postern {

// Bytes that count against limits.max_buffered_bytes for as long as this lives.
class MemoryReservation {
 public:
  virtual ~MemoryReservation() = default;
  // False if there is no room for that many.
  virtual bool resize(std::size_t bytes) = 0;

  enum class Room : std::uint8_t { granted, later, never };
  // As `resize`, but it waits in line. After `later` the exchange is woken, and must ask again.
  virtual Room request(std::size_t bytes) = 0;
};

}  // namespace postern
