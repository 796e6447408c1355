#include "proxy/net/block_queue.hpp"

namespace postern {

void BlockQueue::append(std::string_view bytes, std::size_t block_bytes) {
  while (!bytes.empty()) {
    if (open_.size() >= block_bytes) closed_.emplace_back().swap(open_);
    const std::size_t missing = block_bytes - open_.size();
    const auto part = bytes.substr(0, missing);
    if (open_.size() + part.size() > Buffer::little) open_.tight_room(missing);
    open_.append(part);
    size_ += part.size();
    bytes.remove_prefix(part.size());
  }
}

void BlockQueue::pop(Buffer& into) {
  into.swap(closed_.empty() ? open_ : closed_.front());
  if (!closed_.empty()) closed_.pop_front();
  size_ -= into.size();
}

}  // namespace postern
