// A decoder for a body that streams through the worker. Its window counts against the source's
// share of memory, and its output against the source's turn.
#pragma once

#include "filters/call.hpp"
#include "filters/http/decoder.hpp"
#include "filters/http/memory_reservation.hpp"

namespace postern {

class MeteredDecoder {
 public:
  MeteredDecoder(Coding coding, ExchangeControl& exchange)
      : exchange_(exchange), memory_(exchange.reserve_memory()), decoder_(Decoder::of(coding)) {}

  // As Decoder::decode, with `if_damaged` for damaged input. Nothing while it has to wait, for
  // memory or for its turn: the exchange is then woken.
  Result<std::optional<std::size_t>> decode(std::string_view& input, std::span<char> output,
                                            Refusal (*if_damaged)());
  bool is_complete() const { return decoder_->is_complete(); }
  std::size_t undecoded() const { return decoder_->undecoded(); }

 private:
  ExchangeControl& exchange_;
  std::unique_ptr<MemoryReservation> memory_;
  std::unique_ptr<Decoder> decoder_;
};

}  // namespace postern
