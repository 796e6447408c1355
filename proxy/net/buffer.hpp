// Bytes in flight. A buffer holds no memory while it is idle.
#pragma once

#include <memory>
#include <span>
#include <string_view>

namespace postern {

class Buffer {
 public:
  // Room for one full read, and a little more for its framing.
  static constexpr std::size_t block_size = std::size_t{136} << 10;
  static constexpr std::size_t little = 2048;

  // Whole TLS records, and a little more.
  static constexpr std::size_t tight_capacity(std::size_t size) {
    constexpr std::size_t record = std::size_t{16} << 10;
    constexpr std::size_t framing = 512;
    return size <= little ? little : ((size - framing + record - 1) / record * record) + little;
  }

  void swap(Buffer& other) noexcept;

  std::string_view view() const { return {block_.get() + begin_, size()}; }
  std::size_t size() const { return end_ - begin_; }
  bool empty() const { return begin_ == end_; }
  std::size_t capacity() const { return capacity_; }
  // Views stay valid.
  void consume(std::size_t count) { begin_ += count; }

  // At least `least` bytes to write into, of which commit() says how many were.
  std::span<char> room(std::size_t least);
  void commit(std::size_t count) { end_ += count; }
  void append(std::string_view bytes);
  // The same, but they take no whole block: for bytes that may be left waiting, uncharged.
  std::span<char> tight_room(std::size_t least);
  void append_tightly(std::string_view bytes);
  // Moves the bytes to a smaller block, if that saves much.
  void fit();
  // Frees the block, if what is left in it is little or nothing.
  void rest() {
    if (capacity_ > size() && size() <= little) resize(size());
  }

 private:
  void resize(std::size_t capacity);

  std::unique_ptr<char[]> block_;
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace postern
