#pragma once

#include <cstddef>

namespace postern {

// Bytes that count against limits.max_buffered_bytes for as long as this lives.
class MemoryReservation {
 public:
  virtual ~MemoryReservation() = default;
  // False if there is no room for that many.
  virtual bool resize(std::size_t bytes) = 0;
};

}  // namespace postern
