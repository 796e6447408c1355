// A queue of bytes in separate blocks, for a backlog that may come to megabytes: it grows without
// copying, and its memory is freed as it is read.
#pragma once

#include <cstddef>
#include <list>
#include <string_view>

#include "proxy/net/buffer.hpp"

namespace postern {

class BlockQueue {
 public:
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  // A block is closed once it holds `block_bytes`.
  void append(std::string_view bytes, std::size_t block_bytes);
  // Moves the oldest block into an empty buffer.
  void pop(Buffer& into);

 private:
  std::list<Buffer> closed_;
  Buffer open_;
  std::size_t size_ = 0;
};

}  // namespace postern
