#include "proxy/http2/receive_window.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace postern {
namespace {

// TCP's slow start doubles in each round trip. The rest is for the measurement's lag.
constexpr std::size_t window_gain = 4;
// How much is read between two updates: an eighth of the window, within these bounds.
constexpr std::size_t min_step = std::size_t{16} << 10;
constexpr std::size_t max_step = std::size_t{256} << 10;
// A stream that takes longer for one step, such as a model's tokens, does well enough at the floor.
constexpr std::chrono::milliseconds trickle_time{100};

}  // namespace

void ReceiveWindow::open(std::size_t floor, const Limits& limits, const RelayAccount& account) {
  limits_ = &limits;
  size_ = floor_ = floor;
  account.attach(first_window_, &RelayBudget::first_windows);
  account.attach(growth_);
}

std::size_t ReceiveWindow::widen(std::size_t earlier) {
  const std::size_t first = limits_->http2_stream_window;
  const std::size_t increment = earlier > first ? growth_.resize(useful_growth(earlier))
                                                : first_window_.resize(useful_growth(first));
  size_ = floor_ + increment;
  return increment;
}

void ReceiveWindow::note_read(std::size_t count, Deadline now) {
  if (round_start_ == never) last_update_ = round_start_ = now;
  read_since_update_ += count;
  read_this_round_ += count;
  left_ -= std::min<std::uint64_t>(left_, count);
}

// Padding uses a window up, though nothing is read.
bool ReceiveWindow::needs_update(std::size_t outstanding) const {
  return read_since_update_ >= std::clamp(size_ / 8, min_step, max_step) || outstanding < min_step;
}

std::size_t ReceiveWindow::demand() const {
  return std::min(window_gain * std::max(read_this_round_, read_earlier_rounds_),
                  limits_->http2_max_stream_window);
}

std::size_t ReceiveWindow::update(std::size_t outstanding, Clock::duration round_trip,
                                  Deadline now) {
  note_read(0, now);
  read_since_update_ = 0;
  const bool trickles = now - std::exchange(last_update_, now) >
                        std::max<Clock::duration>(trickle_time, 4 * round_trip);
  // A peer whose first flight was taken at once may be sending a whole first window already.
  if (!trickles && first_window_.amount() > 0)
    read_earlier_rounds_ = std::max(read_earlier_rounds_, size_);
  const std::size_t wanted = trickles ? floor_ : std::max(demand(), limits_->http2_stream_window);
  if (now - round_start_ >= round_trip) {
    read_earlier_rounds_ =
        std::max(std::exchange(read_this_round_, 0), read_earlier_rounds_ / 4 * 3);
    round_start_ = now;
  }

  const std::size_t owed = above_floor(outstanding);
  first_window_.resize(0, trickles ? std::min(first_window_.amount(), owed) : 0);
  size_ = floor_ + growth_.resize(useful_growth(wanted), owed - first_window_.amount());
  return size_ - std::min(size_, outstanding);
}

void ReceiveWindow::close(std::size_t unread) {
  const std::size_t owed = above_floor(unread);
  first_window_.resize(0, std::min(first_window_.amount(), owed));
  growth_.resize(0, std::min(growth_.amount(), owed));
}

}  // namespace postern
