// A decoder for a body that streams through the worker. Its window counts against the source's
// share of memory, and its output against the source's turn.
#pragma once

#include "filters/computation.hpp"
#include "filters/http/decoder.hpp"
#include "filters/http/memory_reservation.hpp"

namespace postern {

class MeteredDecoder {
 public:
  MeteredDecoder(Coding coding, ExchangeControl& exchange)
      : exchange_(exchange),
        memory_(exchange.reserve_memory()),
        decoder_(Decoder::of(coding)),
        may_have_long_steps_(coding == Coding::brotli) {}

  // As Decoder::decode, with `if_damaged` for damaged input. Nothing while it has to wait, for
  // memory or for its turn: the exchange is then woken, and must ask the same again. It may leave
  // both input and room.
  Result<std::optional<std::size_t>> decode(std::string_view& input, std::span<char> output,
                                            Refusal (*if_damaged)());
  bool is_complete() const { return decoder_->is_complete(); }
  std::size_t undecoded() const { return decoder_->undecoded(); }

 private:
  struct Progress {
    std::size_t consumed;
    std::optional<std::string> output;  // Nothing if the input is damaged.
  };
  enum class Status : std::uint8_t { done, waiting, damaged };

  Status step_here(std::string_view& input, std::span<char> output, std::size_t& written);
  Status step_off_worker(std::string_view& input, std::span<char> output, std::size_t& written);

  ExchangeControl& exchange_;
  std::unique_ptr<MemoryReservation> memory_;
  std::shared_ptr<Decoder> decoder_;
  std::unique_ptr<Computation<Progress>> step_;  // While there is one, it has the decoder.
  bool may_have_long_steps_;
  bool has_begun_ = false;
  bool was_full_ = false;
};

}  // namespace postern
