#include "filters/metered_decoder.hpp"

#include <algorithm>

namespace postern {

// A step runs only if there is room for the most that it can take. So the decoder that grew last
// can always finish, and those that wait cannot deadlock.
Result<std::optional<std::size_t>> MeteredDecoder::decode(std::string_view& input,
                                                          std::span<char> output,
                                                          Refusal (*if_damaged)()) {
  if (memory_->request(decoder_->most_memory() + output.size()) == MemoryReservation::Room::later)
    return std::optional<std::size_t>();
  const std::size_t before = decoder_->memory();
  const bool has_turn = exchange_.has_turn();
  const auto written = has_turn ? decoder_->decode(input, output) : std::nullopt;
  if (has_turn && !written) return if_damaged();
  const std::size_t after = decoder_->memory();
  if (written) exchange_.spend_turn(*written + after - std::min(before, after));
  if (!memory_->resize(after + output.size())) {
    return Refusal{Reason::overloaded,
                   "there is no room to inflate the body (limits.max_buffered_bytes)"};
  }
  return written;
}

}  // namespace postern
