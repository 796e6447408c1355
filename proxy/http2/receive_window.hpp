// How much a peer may send on one stream. A stream carries at most one window in a round trip, so
// the window follows what the reader takes in a round trip, and the source is charged for it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "config/limits.hpp"
#include "proxy/net/relay_budget.hpp"
#include "proxy/net/signal.hpp"

namespace postern {

class ReceiveWindow {
 public:
  // `floor` is the peer's SETTINGS_INITIAL_WINDOW_SIZE, which is not charged.
  void open(std::size_t floor, const Limits& limits, const RelayAccount& account);
  bool is_at_floor() const { return size_ == floor_; }

  // A window is of no use beyond the end of the body.
  void expect(std::optional<std::uint64_t> length) { left_ = length.value_or(UINT64_MAX); }

  // Before any byte has arrived: widens it to the first window, or to what an earlier stream of the
  // same reader had. Returns the increment for a WINDOW_UPDATE.
  std::size_t widen(std::size_t earlier);

  // The reader has finished with so many more bytes. `outstanding`, here and below, is what the
  // peer may still send, plus what it has sent and the reader has not finished with.
  void note_read(std::size_t count, Deadline now);
  bool needs_update(std::size_t outstanding) const;
  // Resizes it, and returns the increment for a WINDOW_UPDATE. A window shrinks by not being
  // refilled.
  std::size_t update(std::size_t outstanding, Clock::duration round_trip, Deadline now);
  // No more will arrive, so only what is left to read stays charged.
  void close(std::size_t unread);

  // What the reader's pace has called for lately, whether or not there was room for it.
  std::size_t demand() const;

 private:
  std::size_t useful_growth(std::size_t size) const {
    return above_floor(std::min<std::uint64_t>(size, left_));
  }
  std::size_t above_floor(std::size_t size) const { return size > floor_ ? size - floor_ : 0; }

  const Limits* limits_ = nullptr;
  std::size_t floor_ = 0;
  std::size_t size_ = 0;
  std::uint64_t left_ = UINT64_MAX;
  std::size_t read_since_update_ = 0;
  std::size_t read_this_round_ = 0;
  std::size_t read_earlier_rounds_ = 0;  // The most in one, fading.
  Deadline last_update_ = never;
  Deadline round_start_ = never;
  Charge first_window_;
  Charge growth_;
};

}  // namespace postern
