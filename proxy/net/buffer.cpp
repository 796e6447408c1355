#include "proxy/net/buffer.hpp"

#include <algorithm>
#include <utility>

namespace postern {
namespace {

// Large blocks start on a page, as OpenSSL's do. On AMD's Zen, a copy is several times slower if
// its source and its target lie a few bytes apart within their pages.
constexpr std::size_t start_in(std::size_t capacity) {
  return capacity > Buffer::little ? 1088 : 0;
}

}  // namespace

void Buffer::swap(Buffer& other) noexcept {
  std::swap(block_, other.block_);
  std::swap(capacity_, other.capacity_);
  std::swap(begin_, other.begin_);
  std::swap(end_, other.end_);
}

void Buffer::resize(std::size_t capacity) {
  auto block = capacity == 0 ? nullptr : std::make_unique_for_overwrite<char[]>(capacity);
  if (!empty()) view().copy(block.get() + start_in(capacity), size());
  block_ = std::move(block);
  capacity_ = capacity;
  end_ = start_in(capacity) + size();
  begin_ = start_in(capacity);
}

// Small messages lie close together, which spares the cache. Bulk is never copied up through sizes.
std::span<char> Buffer::room(std::size_t least) {
  if (empty()) begin_ = end_ = start_in(capacity_);
  if (capacity_ - end_ < least) {
    const std::size_t needed = size() + least;
    resize(needed <= little ? little : std::max({block_size, needed + little, 2 * size()}));
  }
  return {block_.get() + end_, capacity_ - end_};
}

void Buffer::append(std::string_view bytes) {
  std::copy(bytes.begin(), bytes.end(), room(bytes.size()).data());
  commit(bytes.size());
}

std::span<char> Buffer::tight_room(std::size_t least) {
  if (empty()) begin_ = end_ = start_in(capacity_);
  if (capacity_ - end_ < least) resize(tight_capacity(size() + least));
  return {block_.get() + end_, capacity_ - end_};
}

void Buffer::append_tightly(std::string_view bytes) {
  bytes.copy(tight_room(bytes.size()).data(), bytes.size());
  commit(bytes.size());
}

void Buffer::fit() {
  rest();
  if (tight_capacity(size()) < capacity_ / 4 * 3) resize(tight_capacity(size()));
}

}  // namespace postern
