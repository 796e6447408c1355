// Content codings (RFC 9110, section 8.4), and the libraries that undo them behind one interface.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "filters/http/message.hpp"

namespace postern {

enum class Coding : std::uint8_t { identity, gzip, deflate, brotli, zstd };

std::optional<Coding> coding_named(std::string_view name);
// What Content-Encoding says, in the order applied and without `identity`. Nothing if one is
// unknown.
std::optional<std::vector<Coding>> codings_of(const Headers& headers);
// The same, and nothing for one coding on top of another.
std::optional<Coding> coding_of(const Headers& headers);

class Decoder {
 public:
  // Not for `identity`.
  // Brotli fills its whole window before it writes a byte. With `max_window`, a stream that needs
  // a larger one counts as damaged.
  static std::unique_ptr<Decoder> of(Coding coding, std::size_t max_window = SIZE_MAX);

  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  // Consumes from the front of `input` until that is empty or `output` is full, and returns how
  // much it wrote. A full output may leave more to come with no more input. Nothing if the input is
  // damaged, or goes on after its end.
  std::optional<std::size_t> decode(std::string_view& input, std::span<char> output);
  // Whether the input so far is complete.
  bool is_complete() const { return is_complete_; }
  // How many of the last bytes of input may hold content that has not come out yet, once `decode`
  // has left room in its output.
  virtual std::size_t undecoded() const { return 0; }
  // What it holds now, and the most that the next `decode` can make of that.
  virtual std::size_t memory() const = 0;
  virtual std::size_t most_memory() const = 0;

 protected:
  enum class State : std::uint8_t { damaged, unfinished, complete };
  // Makes what progress one call of the library does, and advances both arguments past it.
  virtual State step(std::string_view& input, std::span<char>& output) = 0;

 private:
  bool is_complete_ = false;
};

// What `input` inflates to. Nothing if that is over `limit`, or cannot be told cheaply.
std::optional<std::size_t> inflated_size(Coding coding, std::string_view input, std::size_t limit);

// Removes the digest and checksum headers, for a body that is about to change.
void drop_digests(Headers& headers);

}  // namespace postern
