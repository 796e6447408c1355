#include "filters/masking/masked_body.hpp"

#include <boost/endian/conversion.hpp>

#include "filters/whole_body.hpp"

namespace postern {
namespace {

// Frames without payload could otherwise pile up behind a byte that is held back.
constexpr std::size_t max_queued_frames = 32768;
constexpr std::size_t max_passed_early = 3;
constexpr std::size_t grpc_prefix_bytes = 5;
// What gRPC's own libraries accept by default.
constexpr std::size_t max_compressed_message_bytes = std::size_t{4} << 20;

Refusal unmaskable(std::string_view why) {
  return {Reason::upstream_protocol, "the response cannot be masked: " + std::string(why)};
}

unsigned char* length_in(std::string& grpc_prefix) {
  return reinterpret_cast<unsigned char*>(grpc_prefix.data() + 1);
}

}  // namespace

Result<Piece> MaskedBody::take() {
  while (!has_ended_) {
    auto piece = source_.take();
    if (!piece || piece->kind == Piece::Kind::none_yet) return piece;
    has_ended_ = piece->is_end();
    taken_ += piece->bytes.size();
    const std::string_view ready = masker_.feed(piece->bytes, has_ended_ || taken_ == length_);
    if (!ready.empty()) return Piece::of(ready);
  }
  return Piece::end();
}

Result<Piece> MaskedStream::take() {
  while (!has_ended_) {
    auto piece = source_.take();
    if (!piece || piece->kind == Piece::Kind::none_yet) return piece;
    has_ended_ = piece->is_end();
    output_ = masker_.feed(piece->bytes, has_ended_);
    const std::size_t ready = output_.size();
    if (masker_.held() <= max_passed_early) output_ += masker_.held_text();
    const std::size_t passed = passed_early_;
    passed_early_ = std::max(passed, output_.size()) - ready;
    if (output_.size() > passed) return Piece::of(std::string_view(output_).substr(passed));
  }
  return Piece::end();
}

Result<Piece> MaskedWebSocket::take() {
  output_.clear();
  while (output_.empty()) {
    auto piece = source_.take();
    if (!piece || !piece->has_bytes()) return piece;
    while (!piece->bytes.empty()) {
      const auto part = frames_.next(piece->bytes);
      if (auto refusal = part ? read(*part) : std::nullopt) return std::move(*refusal);
    }
  }
  return Piece::of(output_);
}

std::optional<Refusal> MaskedWebSocket::read(const websocket::FrameReader::Part& part) {
  const websocket::FrameHead& head = frames_.head();
  if (part.starts_frame) {
    if (head.has_reserved_bits || head.mask ||
        (head.is_control() && head.length > websocket::max_control_bytes)) {
      return unmaskable("a WebSocket frame is compressed or malformed");
    }
    if (queued_.size() >= max_queued_frames) return unmaskable("it has too many empty frames");
    queued_.push_back({emitted_ + masker_.held(), std::string(frames_.head_bytes())});
  }
  if (!head.is_control()) {
    emit(masker_.feed(part.payload, head.is_final && part.ends_frame));
    return std::nullopt;
  }
  control_ += part.payload;
  if (!part.ends_frame) return std::nullopt;
  queued_.back().bytes += masked(masks_, control_).value_or(control_);
  control_.clear();
  emit({});
  return std::nullopt;
}

void MaskedWebSocket::emit(std::string_view payload) {
  const auto pass = [&](std::size_t count) {
    output_ += payload.substr(0, count);
    payload.remove_prefix(count);
    emitted_ += count;
  };
  auto next = queued_.begin();
  for (; next != queued_.end() && next->after <= emitted_ + payload.size(); ++next) {
    pass(next->after - emitted_);
    output_ += next->bytes;
  }
  queued_.erase(queued_.begin(), next);
  pass(payload.size());
}

Result<Piece> MaskedGrpc::take() {
  output_.clear();
  if (output_.capacity() > max_cheap_bytes) output_.shrink_to_fit();
  if (!is_in_compressed()) memory_->resize(0);
  while (output_.empty()) {
    if (input_.empty()) {
      auto piece = source_.take();
      if (piece && piece->is_end() && !prefix_.empty())
        return unmaskable("a gRPC message is cut short");
      if (!piece || !piece->has_bytes()) return piece;
      input_ = piece->bytes;
    }
    while (!input_.empty() && may_read()) {
      if (auto refusal = read(input_)) return std::move(*refusal);
    }
    if (input_.empty()) continue;
    input_ = kept_ = std::string(input_);
    if (output_.empty()) return Piece::none_yet();
  }
  return Piece::of(output_);
}

bool MaskedGrpc::is_in_compressed() const {
  return prefix_.size() == grpc_prefix_bytes && prefix_.front() != 0;
}

// If not, the exchange is woken.
bool MaskedGrpc::may_read() {
  return !is_in_compressed() ||
         (memory_->request(max_compressed_message_bytes) != MemoryReservation::Room::later &&
          exchange_.has_turn());
}

// Takes at most one message off `bytes`.
std::optional<Refusal> MaskedGrpc::read(std::string_view& bytes) {
  const auto take_up_to = [&](std::size_t count) {
    const std::string_view part = bytes.substr(0, count);
    bytes.remove_prefix(part.size());
    return part;
  };
  if (prefix_.size() < grpc_prefix_bytes) {
    prefix_ += take_up_to(grpc_prefix_bytes - prefix_.size());
    if (prefix_.size() < grpc_prefix_bytes) return std::nullopt;
    unread_ = boost::endian::load_big_u32(length_in(prefix_));
    if (prefix_.front() == 0) output_ += prefix_;
    if (is_in_compressed() && unread_ > 0 && unread_ <= max_compressed_message_bytes)
      return std::nullopt;
  }
  const bool is_compressed = prefix_.front() != 0;
  if (is_compressed && unread_ > max_compressed_message_bytes)
    return unmaskable("a compressed gRPC message is over 4 MiB");
  const std::string_view part = take_up_to(unread_);
  unread_ -= part.size();
  if (is_compressed) {
    compressed_ += part;
  } else {
    output_ += masker_.feed(part, unread_ == 0);
  }
  if (unread_ > 0) return std::nullopt;
  auto refusal = is_compressed ? emit_compressed() : std::nullopt;
  prefix_.clear();
  std::string().swap(compressed_);
  return refusal;
}

std::optional<Refusal> MaskedGrpc::emit_compressed() {
  if (!coding_ || coding_ == Coding::identity) return unmaskable("its grpc-encoding is unknown");
  const auto message = decode_whole(*coding_, compressed_, {max_compressed_message_bytes});
  if (!message) return unmaskable("a compressed gRPC message is damaged, or over 4 MiB");
  exchange_.spend_turn(message->size());
  const auto changed = masked(masks_, *message);
  if (changed) {
    // One piece of the origin's can hold many messages that each grow a thousandfold.
    if (output_.size() > max_compressed_message_bytes) return unmaskable("it echoes too much");
    prefix_.front() = 0;
    boost::endian::store_big_u32(length_in(prefix_), static_cast<std::uint32_t>(changed->size()));
  }
  output_.append(prefix_).append(changed ? *changed : compressed_);
  return std::nullopt;
}

}  // namespace postern
