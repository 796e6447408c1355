#include "filters/metered_decoder.hpp"

#include <algorithm>
#include <utility>

namespace postern {
namespace {

// RFC 7932, section 9.1: 8 or 16 MiB. Brotli fills its window in one call, which cannot be sliced.
bool has_large_window(char first_byte) { return (first_byte & 0x0d) == 0x0d; }

}  // namespace

// A step runs only if there is room for the most that it can take. So the decoder that grew last
// can always finish, and those that wait cannot deadlock.
Result<std::optional<std::size_t>> MeteredDecoder::decode(std::string_view& input,
                                                          std::span<char> output,
                                                          Refusal (*if_damaged)()) {
  using Written = std::optional<std::size_t>;
  if (input.empty() && !was_full_) return Written(0);
  if (!std::exchange(has_begun_, true)) may_have_long_steps_ &= has_large_window(input.front());
  if (!step_ &&
      memory_->request(decoder_->most_memory() + output.size()) == MemoryReservation::Room::later)
    return Written();
  std::size_t written = 0;
  const Status status = may_have_long_steps_ ? step_off_worker(input, output, written)
                                             : step_here(input, output, written);
  if (status == Status::damaged) return if_damaged();
  if (!step_ && !memory_->resize(decoder_->memory() + output.size())) {
    return Refusal{Reason::overloaded,
                   "there is no room to inflate the body (limits.max_buffered_bytes)"};
  }
  if (status == Status::waiting) return Written();
  was_full_ = written == output.size();
  return Written(written);
}

MeteredDecoder::Status MeteredDecoder::step_here(std::string_view& input, std::span<char> output,
                                                 std::size_t& written) {
  if (!exchange_.has_turn()) return Status::waiting;
  const auto count = decoder_->decode(input, output);
  written = count.value_or(0);
  exchange_.spend_turn(written);
  return count ? Status::done : Status::damaged;
}

MeteredDecoder::Status MeteredDecoder::step_off_worker(std::string_view& input,
                                                       std::span<char> output,
                                                       std::size_t& written) {
  if (!step_) {
    step_ = std::make_unique<Computation<Progress>>(
        exchange_, 0,
        [decoder = decoder_, own = std::string(input.substr(0, output.size())),
         room = output.size()]() -> Progress {
          std::string_view rest = own;
          std::string decoded(room, '\0');
          const auto count = decoder->decode(rest, decoded);
          if (!count) return {};
          decoded.resize(*count);
          return {own.size() - rest.size(), std::move(decoded)};
        });
  }
  if (!step_->is_done()) return Status::waiting;
  const Progress progress = std::exchange(step_, nullptr)->take();
  if (!progress.output) return Status::damaged;
  input.remove_prefix(progress.consumed);
  written = progress.output->copy(output.data(), output.size());
  return Status::done;
}

}  // namespace postern
