// One connection to the store, on which commands are pipelined.
#pragma once

#include <deque>
#include <functional>

#include "config/store.hpp"
#include "proxy/store/protocol.hpp"
#include "proxy/upstream/dialler.hpp"

namespace postern {

class StoreConnection {
 public:
  using OnResult = std::function<void(StoreResult)>;

  // Dials, signs in and selects the database. `password` may be empty. The error says why not.
  static Task<Result<std::unique_ptr<StoreConnection>, std::string>> open(
      const StoreSettings& settings, Dialler& dialler, const Secret& password);

  StoreConnection(std::unique_ptr<Stream> stream, Duration timeout);

  // `done` is called once, unless this is destroyed first.
  void send(const std::vector<std::string>& command, OnResult done);
  Task<StoreResult> ask(std::vector<std::string> command);

  // Why it can no longer be used. Empty while it can.
  const std::string& failure() const { return failure_; }
  // Fails the commands that await an answer, and all later ones.
  void fail(std::string why);
  bool is_idle() const { return pending_.empty(); }
  // Notified after answers, and on failure.
  Signal& changed() { return changed_; }

  // Set it before subscribing.
  std::function<void(std::string_view message)> on_message;

 private:
  struct Pending {
    OnResult done;
    Deadline deadline;
  };

  Task<> keep_reading();
  void deliver(StoreReply reply);

  std::unique_ptr<Stream> stream_;
  Duration timeout_;
  StoreReplyReader replies_;
  std::deque<Pending> pending_;
  std::string failure_;
  Signal sent_;
  Signal changed_;
  Task<> reading_;
};

}  // namespace postern
