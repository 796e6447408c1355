#include "filters/http/decoder.hpp"

#include <algorithm>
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
  Brotli() {
    if (state_ == nullptr) throw std::bad_alloc();
  }
  ~Brotli() override { BrotliDecoderDestroyInstance(state_); }

 private:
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

  BrotliDecoderState* state_ = BrotliDecoderCreateInstance(nullptr, nullptr, nullptr);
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

std::unique_ptr<Decoder> Decoder::of(Coding coding) {
  if (coding == Coding::brotli) return std::make_unique<Brotli>();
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

void drop_digests(Headers& headers) {
  headers.remove_if([](Header header) {
    return iequals(header.name, "content-md5") || iequals(header.name, "digest") ||
           iequals(header.name, "content-digest") || iequals(header.name, "repr-digest");
  });
}

}  // namespace postern
