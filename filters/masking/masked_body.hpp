// Transforms that mask a body. The peer of a stream of messages may wait for an answer to each, so
// there nothing is held back past a message's end.
#pragma once

#include <string>
#include <vector>

#include "filters/call.hpp"
#include "filters/http/body.hpp"
#include "filters/http/decoder.hpp"
#include "filters/http/memory_reservation.hpp"
#include "filters/http/websocket_frame.hpp"
#include "filters/masking/masker.hpp"

namespace postern {

class MaskedBody final : public Body {
 public:
  MaskedBody(Body& source, const Masks& masks, std::optional<std::uint64_t> length = {})
      : source_(source), masker_(masks), length_(length) {}
  Result<Piece> take() override;

 private:
  Body& source_;
  Masker masker_;
  std::optional<std::uint64_t> length_;  // As declared, which the codec enforces.
  std::uint64_t taken_ = 0;
  bool has_ended_ = false;
};

// For an upgrade to a protocol whose messages are unknown. Its peer may wait for an answer to any
// byte, so an end that only has a needle's first few letters is not held back.
class MaskedStream final : public Body {
 public:
  MaskedStream(Body& source, const Masks& masks) : source_(source), masker_(masks) {}
  Result<Piece> take() override;

 private:
  Body& source_;
  Masker masker_;
  std::size_t passed_early_ = 0;  // Of what the masker holds.
  std::string output_;
  bool has_ended_ = false;
};

// A frame's head does not hide a needle that it splits.
class MaskedWebSocket final : public Body {
 public:
  MaskedWebSocket(Body& source, const Masks& masks)
      : source_(source), masks_(masks), masker_(masks) {}
  Result<Piece> take() override;

 private:
  // Frame heads and control frames, which may have to wait for payload that the masker holds.
  struct Queued {
    std::uint64_t after;  // How many bytes of payload precede them.
    std::string bytes;
  };

  std::optional<Refusal> read(const websocket::FrameReader::Part& part);
  void emit(std::string_view payload);

  Body& source_;
  const Masks& masks_;
  Masker masker_;
  websocket::FrameReader frames_;
  std::string control_;
  std::uint64_t emitted_ = 0;  // Of payload.
  std::vector<Queued> queued_;
  std::string output_;
};

// A compressed message is held until it is whole, and sent on uncompressed if it has to change.
class MaskedGrpc final : public Body {
 public:
  MaskedGrpc(Body& source, const Masks& masks, std::optional<Coding> coding,
             ExchangeControl& exchange)
      : source_(source), masks_(masks), masker_(masks), coding_(coding), exchange_(exchange) {}
  Result<Piece> take() override;

 private:
  bool is_in_compressed() const;
  bool may_read();
  std::optional<Refusal> read(std::string_view& bytes);
  std::optional<Refusal> emit_compressed();

  Body& source_;
  const Masks& masks_;
  Masker masker_;
  std::optional<Coding> coding_;
  ExchangeControl& exchange_;
  std::unique_ptr<MemoryReservation> memory_ = exchange_.reserve_memory();
  std::string_view input_;
  std::string kept_;    // The input, over a wait.
  std::string prefix_;  // A flag, and the message's length.
  std::size_t unread_ = 0;
  std::string compressed_;
  std::string output_;
};

}  // namespace postern
