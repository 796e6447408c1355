#include "proxy/takeover/follower.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include "base/log.hpp"
#include "base/text.hpp"
#include "proxy/control/socket.hpp"
#include "proxy/takeover/rules_message.hpp"

namespace postern::takeover {
namespace {

constexpr std::chrono::milliseconds follow_interval{100};
constexpr std::chrono::seconds count_interval{1};
constexpr std::chrono::seconds successor_timeout{2};

void send_records(const Follower& follower, std::uint64_t& cursor, Stream& stream) {
  if (stream.is_congested()) return;
  const std::string lines = follower.audit_log.recent(cursor);
  for (const std::string_view line : split(lines, '\n')) {
    if (!line.empty()) stream.write(fmt::format("record {}\n", line));
  }
}

Task<> obey(const Follower& follower, std::string line, Stream& stream) {
  const std::string_view word = cut(line, ' ').first;
  if (word == "narrowed") follower.reauthorize_flows();
  if (word == "reopen") follower.audit_log.reopen();
  if (word != "rules") co_return;
  const auto serial_and_rules = cut(cut(line, ' ').second, ' ');
  co_await await_callback<bool>([&](const std::function<void(bool)>& deliver) {
    follower.reloader.adopt(std::bind_front(load_rules, std::string(serial_and_rules.second)),
                            [deliver] { deliver(true); });
  });
  stream.write(fmt::format("applied {}\n", serial_and_rules.first));
}

enum class FollowEnd : std::uint8_t { no_server, server_left, last_connection };

Task<FollowEnd> follow_one(const Follower& follower, std::uint64_t& cursor) {
  Descriptor link = connect_for_control(follower.settings.state_dir, SOCK_NONBLOCK);
  if (!link) co_return FollowEnd::no_server;
  Stream stream{AsyncFd(std::move(link))};
  stream.write("follow-rules\n");
  LineReader reader(stream);
  bool is_led = false;
  const Deadline first_answer_due = Clock::now() + successor_timeout;
  Deadline counts_due = Clock::now();
  while (true) {
    auto line = co_await reader.take_by(Clock::now() + follow_interval);
    if (line == "no" || (!line && reader.has_ended()))
      co_return is_led ? FollowEnd::server_left : FollowEnd::no_server;
    is_led |= line.has_value();
    // A connection's records are written before it is counted as closed.
    const bool is_done = !follower.has_connections();
    if (is_led) send_records(follower, cursor, stream);
    if (is_led && (is_done || (Clock::now() >= counts_due && !stream.is_congested()))) {
      stream.write(follower.counters.take_lines());
      counts_due = Clock::now() + count_interval;
    }
    if (is_done && (is_led || Clock::now() >= first_answer_due)) break;
    if (line) co_await obey(follower, std::move(*line), stream);
  }
  co_await stream.flush(successor_timeout);
  co_return FollowEnd::last_connection;
}

}  // namespace

Task<> follow_successors(Follower follower) {
  std::uint64_t cursor = 0;
  Deadline last_led = Clock::now();
  while (true) {
    const FollowEnd ending = co_await follow_one(follower, cursor);
    if (ending == FollowEnd::server_left) {
      last_led = Clock::now();
      continue;
    }
    if (!follower.has_connections()) co_return;
    if (Clock::now() >= last_led + follower.settings.limits.drain_timeout) break;
    co_await wait_until(Clock::now() + follow_interval);
  }
  log_warning("no server has had the state folder for limits.drain_timeout, so this one stops");
}

}  // namespace postern::takeover
