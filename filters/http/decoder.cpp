#include "filters/http/decoder.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <limits>
#include <new>

#include <brotli/decode.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "base/text.hpp"

namespace postern {
namespace {

class Zlib final : public Decoder {
 public:
  explicit Zlib(bool is_gzip) : is_gzip_(is_gzip) {}
  ~Zlib() override { inflateEnd(&stream_); }
  std::size_t memory() const override { return most_memory(); }
  std::size_t most_memory() const override { return std::size_t{40} << 10; }

 private:
  // `deflate` means zlib's wrapper (RFC 1950), which some servers leave out.
  int window_bits(char first) const {
    if (is_gzip_) return MAX_WBITS + 16;
    return (first & 0x0f) == Z_DEFLATED ? MAX_WBITS : -MAX_WBITS;
  }

  State step(std::string_view& input, std::span<char>& output) override {
    if (stream_.state == nullptr) {
      if (input.empty()) return State::unfinished;
      if (inflateInit2(&stream_, window_bits(input.front())) != Z_OK) throw std::bad_alloc();
    }
    // tar pads a file with zeros to whole blocks, and gzip ignores them.
    if (is_gzip_ && is_complete() && (is_padded_ || input.starts_with('\0'))) {
      is_padded_ = true;
      const bool is_all_zeros = input.find_first_not_of('\0') == std::string_view::npos;
      input.remove_prefix(input.size());
      return is_all_zeros ? State::complete : State::damaged;
    }
    // RFC 1952, section 2.2: a gzip file is a series of members.
    if (is_complete() && (!is_gzip_ || inflateReset(&stream_) != Z_OK)) return State::damaged;
    constexpr std::size_t most = std::numeric_limits<uInt>::max();
    const auto* in = stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    const auto* out = stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_in = static_cast<uInt>(std::min(input.size(), most));
    stream_.avail_out = static_cast<uInt>(std::min(output.size(), most));
    const int status = inflate(&stream_, Z_SYNC_FLUSH);
    input.remove_prefix(stream_.next_in - in);
    output = output.subspan(stream_.next_out - out);
    if (status == Z_STREAM_END) return State::complete;
    return status == Z_OK || status == Z_BUF_ERROR ? State::unfinished : State::damaged;
  }

  bool is_gzip_;
  bool is_padded_ = false;
  z_stream stream_{};
};

class Brotli final : public Decoder {
 public:
  explicit Brotli(std::size_t max_window) : max_block_(max_window) {
    if (state_ == nullptr) throw std::bad_alloc();
  }
  ~Brotli() override { BrotliDecoderDestroyInstance(state_); }
  std::size_t memory() const override { return allocated_; }
  // A window of 16 MiB, and the largest Huffman tables.
  std::size_t most_memory() const override { return std::size_t{19} << 20; }

 private:
  // The library does not say how much it frees, so each block starts with its size.
  struct alignas(std::max_align_t) BlockHeader {
    std::size_t size;
  };

  static void* allocate(void* opaque, std::size_t size) {
    auto& self = *static_cast<Brotli*>(opaque);
    if (size > self.max_block_) return nullptr;
    auto* header = static_cast<BlockHeader*>(std::malloc(sizeof(BlockHeader) + size));
    if (header == nullptr) return nullptr;
    self.allocated_ += header->size = size;
    return header + 1;
  }

  static void release(void* opaque, void* block) {
    if (block == nullptr) return;
    auto* header = static_cast<BlockHeader*>(block) - 1;
    static_cast<Brotli*>(opaque)->allocated_ -= header->size;
    std::free(header);
  }

  State step(std::string_view& input, std::span<char>& output) override {
    if (is_complete()) return State::damaged;
    const auto* in = reinterpret_cast<const std::uint8_t*>(input.data());
    auto* out = reinterpret_cast<std::uint8_t*>(output.data());
    std::size_t unread = input.size();
    std::size_t room = output.size();
    const auto status = BrotliDecoderDecompressStream(state_, &unread, &in, &room, &out, nullptr);
    input.remove_prefix(input.size() - unread);
    output = output.last(room);
    if (status == BROTLI_DECODER_RESULT_ERROR) return State::damaged;
    return status == BROTLI_DECODER_RESULT_SUCCESS ? State::complete : State::unfinished;
  }

  std::size_t max_block_;
  std::size_t allocated_ = 0;
  BrotliDecoderState* state_ = BrotliDecoderCreateInstance(allocate, release, this);
};

class Zstd final : public Decoder {
 public:
  Zstd() {
    if (context_ == nullptr) throw std::bad_alloc();
    // RFC 9659 holds HTTP to a window of 8 MiB.
    ZSTD_DCtx_setParameter(context_, ZSTD_d_windowLogMax, 23);
  }
  ~Zstd() override { ZSTD_freeDCtx(context_); }
  std::size_t undecoded() const override { return undecoded_; }
  std::size_t memory() const override { return ZSTD_sizeof_DCtx(context_); }
  std::size_t most_memory() const override { return std::size_t{9} << 20; }

 private:
  State step(std::string_view& input, std::span<char>& output) override {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size follows
    ZSTD_inBuffer in{input.data(), std::min(input.size(), wanted_), 0};
    ZSTD_outBuffer out{output.data(), output.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_, &out, &in);
    input.remove_prefix(in.pos);
    output = output.subspan(out.pos);
    if (ZSTD_isError(status) != 0) return State::damaged;
    undecoded_ = out.pos > 0 || status == 0 ? 0 : undecoded_ + in.pos;
    wanted_ = output.empty() && status != 0 ? 0 : std::max<std::size_t>(status, 1);
    return status == 0 ? State::complete : State::unfinished;
  }

  ZSTD_DCtx* context_ = ZSTD_createDCtx();
  // A block comes out only once it is whole. A step reads no further than the library's hint, which
  // is that block's end, so any output means that all the input so far has been decoded.
  std::size_t wanted_ = 1;
  std::size_t undecoded_ = 0;
};

}  // namespace

std::optional<Coding> coding_named(std::string_view name) {
  if (name.empty() || iequals(name, "identity")) return Coding::identity;
  if (iequals(name, "gzip") || iequals(name, "x-gzip")) return Coding::gzip;
  if (iequals(name, "deflate")) return Coding::deflate;
  if (iequals(name, "br")) return Coding::brotli;
  if (iequals(name, "zstd")) return Coding::zstd;
  return std::nullopt;
}

std::optional<std::vector<Coding>> codings_of(const Headers& headers) {
  std::vector<Coding> found;
  for (const auto [name, value] : headers) {
    if (!iequals(name, "content-encoding")) continue;
    for (const std::string_view item : split(value, ',')) {
      const auto coding = coding_named(trim(item));
      if (!coding) return std::nullopt;
      if (coding != Coding::identity) found.push_back(*coding);
    }
  }
  return found;
}

std::optional<Coding> coding_of(const Headers& headers) {
  const auto codings = codings_of(headers);
  if (!codings || codings->size() > 1) return std::nullopt;
  return codings->empty() ? Coding::identity : codings->front();
}

std::unique_ptr<Decoder> Decoder::of(Coding coding, std::size_t max_window) {
  if (coding == Coding::brotli) return std::make_unique<Brotli>(max_window);
  if (coding == Coding::zstd) return std::make_unique<Zstd>();
  return std::make_unique<Zlib>(coding == Coding::gzip);
}

std::optional<std::size_t> Decoder::decode(std::string_view& input, std::span<char> output) {
  std::span<char> room = output;
  while (!room.empty() && !(input.empty() && is_complete_)) {
    const State state = step(input, room);
    if (state == State::damaged) return std::nullopt;
    is_complete_ = state == State::complete;
    if (input.empty()) break;
  }
  return output.size() - room.size();
}

std::optional<std::size_t> inflated_size(Coding coding, std::string_view input, std::size_t limit) {
  std::array<char, std::size_t{16} << 10> output;
  const auto decoder = Decoder::of(coding, 2 * limit + output.size());
  for (std::size_t size = 0; size <= limit;) {
    const auto written = decoder->decode(input, output);
    if (!written) break;
    size += *written;
    if (*written < output.size() && size <= limit) return size;
  }
  return std::nullopt;
}

void drop_digests(Headers& headers) {
  headers.remove_if([](Header header) {
    return iequals(header.name, "content-md5") || iequals(header.name, "digest") ||
           iequals(header.name, "content-digest") || iequals(header.name, "repr-digest");
  });
}

}  // namespace postern
