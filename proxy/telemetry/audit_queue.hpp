// The records that wait for the audit log's file. They are written in the order in which they came,
// but a source that sends more than the file takes queues behind its own, and loses its own.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "policy/address.hpp"

namespace postern {

// Its owner guards it.
class AuditQueue {
 public:
  using OnWritten = std::function<void(bool)>;
  using OnDropped = std::function<void(const IpAddress& source, std::string_view lines)>;

  AuditQueue(std::size_t max_bytes, OnDropped on_dropped)
      : max_bytes_(max_bytes), on_dropped_(std::move(on_dropped)) {}

  // Without room, the newest records of the source that has the most are dropped.
  void push(const IpAddress& source, std::string_view lines, OnWritten on_written);
  // Those of the batch that is being written are among them.
  std::size_t bytes() const { return bytes_; }
  // Whether there is a batch that should not wait to grow.
  bool is_urgent() const;
  // Whether it has its part of half the queue. The other half is for what is under way.
  bool is_over_share(const IpAddress& source) const;

  // The lines to write next, which are valid until `end_batch` tells their waiters.
  std::string_view begin_batch();
  void end_batch();
  // For all that are queued. Their lines stay.
  void fail_waiters();
  void forget_waiters();

 private:
  struct Batch {
    std::string lines;
    std::vector<OnWritten> waiters;
  };
  struct Entry {
    std::string lines;
    OnWritten on_written;
  };
  struct Backlog {
    std::deque<Entry> entries;
    std::size_t bytes = 0;
  };

  bool make_room(const IpAddress& source, std::size_t bytes);
  void clear_waiters(bool tells_them);

  std::size_t max_bytes_;
  OnDropped on_dropped_;
  std::size_t bytes_ = 0;
  Batch current_;
  Batch next_;
  std::map<IpAddress, std::size_t> in_next_;
  std::map<IpAddress, Backlog> backlogs_;
  IpAddress last_served_;
};

}  // namespace postern
