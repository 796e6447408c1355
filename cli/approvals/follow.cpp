#include "cli/approvals/follow.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <deque>
#include <set>

#include <fmt/core.h>
#include <poll.h>
#include <termios.h>

#include "base/text.hpp"
#include "cli/approvals/show.hpp"

namespace postern {
namespace {

using approvals::Life;
using approvals::Listed;
using Clock = std::chrono::steady_clock;

constexpr int poll_interval_ms = 200;
constexpr std::chrono::seconds grants_interval{3};
// A key that comes sooner after a prompt was meant for the question before it.
constexpr std::chrono::milliseconds reading_time{500};

bool is_in_foreground() { return tcgetpgrp(STDIN_FILENO) == getpgrp(); }

// Single keys, from a terminal that this command has to itself. In the background it reads none, so
// it never takes what is typed at an agent. Ctrl-C comes as a key, so that the terminal is
// restored.
class Keyboard {
 public:
  explicit Keyboard(bool is_wanted) {
    if (!is_wanted || isatty(STDOUT_FILENO) == 0 || !is_in_foreground() ||
        tcgetattr(STDIN_FILENO, &before_) != 0)
      return;
    termios keys = before_;
    keys.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO | ISIG);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VTIME] = 0;
    is_open_ = tcsetattr(STDIN_FILENO, TCSAFLUSH, &keys) == 0;
  }
  Keyboard(const Keyboard&) = delete;
  Keyboard& operator=(const Keyboard&) = delete;
  ~Keyboard() {
    if (is_open_) tcsetattr(STDIN_FILENO, TCSAFLUSH, &before_);
  }

  bool is_open() const { return is_open_; }
  // Waits a little. Several bytes at once are a paste or an arrow's sequence, and no answer.
  char next_key() const {
    const bool reads = is_open_ && is_in_foreground();
    std::array<pollfd, 2> ends{{{reads ? STDIN_FILENO : -1, POLLIN, 0}, {STDOUT_FILENO, 0, 0}}};
    if (poll(ends.data(), ends.size(), poll_interval_ms) <= 0) return '\0';
    if (ends[1].revents != 0) return 'q';
    std::array<char, 4096> bytes{};
    const auto count = read(STDIN_FILENO, bytes.data(), bytes.size());
    if (count <= 0 || contains({bytes.data(), static_cast<std::size_t>(count)}, "\x03") ||
        bytes[0] == '\x04')
      return 'q';
    return count == 1 || (count == 2 && bytes[1] == '\n') ? bytes[0] : '\0';
  }

 private:
  termios before_{};
  bool is_open_ = false;
};

class Follower {
 public:
  Follower(const approvals::Client& client, bool as_json, bool with_owner)
      : client_(client), as_json_(as_json), with_owner_(with_owner), keyboard_(!as_json) {}

  void run() {
    if (keyboard_.is_open()) fmt::print("Waiting for questions. Press q to stop.\n");
    for (char key = '\0'; key != 'q'; key = keyboard_.next_key()) {
      if (key != '\0' && prompted_ && Clock::now() > prompted_at_ + reading_time) answer(key);
      refresh();
      if (keyboard_.is_open()) prompt();
      std::fflush(stdout);
    }
  }

 private:
  void refresh() {
    std::set<std::string> pending;
    for (const Listed& listed : client_.list_quickly(false)) pending.insert(listed.id);
    if (pending == pending_ && Clock::now() < next_full_) return;
    next_full_ = Clock::now() + grants_interval;
    const std::vector<Listed> all = client_.list();
    const auto before = std::exchange(pending_, {});
    const auto granted_before = std::exchange(granted_, {});
    for (const Listed& listed : all) {
      (listed.is_pending ? pending_ : granted_).insert(listed.id);
      if ((listed.is_pending ? before : granted_before).contains(listed.id)) continue;
      if (keyboard_.is_open()) {
        if (listed.is_pending) queue_.push_back(listed);
      } else {
        fmt::print("{}", as_json_ ? listed.json + "\n" : show(listed, with_owner_));
      }
    }
    std::erase_if(queue_, [&](const Listed& listed) { return !pending_.contains(listed.id); });
    if (prompted_ && !pending_.contains(prompted_->id))
      fmt::print("{} needs no answer any more\n", std::exchange(prompted_, std::nullopt)->id);
  }

  // One question at a time, so that a key is always about the last thing on the screen.
  void prompt() {
    if (prompted_ || queue_.empty()) return;
    prompted_ = std::move(queue_.front());
    queue_.pop_front();
    const auto can = [&](std::string_view word) {
      return std::ranges::count(prompted_->answers, word) > 0;
    };
    fmt::print("\n{}  {}{}{}[d]eny  [s]kip  [q]uit{}\n", show(*prompted_, with_owner_),
               can("once") ? "[o]nce  " : "", can("for") ? "[h]our  " : "",
               can("always") ? "[A]lways  " : "",
               queue_.empty() ? "" : fmt::format("   ({} more)", queue_.size()));
    prompted_at_ = Clock::now();
  }

  void answer(char key) {
    const std::string id = prompted_->id;
    try {
      if (key == 'd' || key == 'n') {
        fmt::print("{}", client_.deny(id, "").text);
      } else if (key == 'o' || key == 'h' || key == 'A' || key == 'y' || key == 'a') {
        const Life life = key == 'o'   ? Life::once
                          : key == 'h' ? Life::timed
                          : key == 'A' ? Life::always
                                       : Life::usual;
        fmt::print("{}", client_.allow({.target = id, .life = life}).text);
      } else if (key != 's') {
        return;
      }
      prompted_.reset();
    } catch (const std::runtime_error& error) {
      fmt::print("postern: {}\n", printable(error.what()));
    }
  }

  const approvals::Client& client_;
  bool as_json_;
  bool with_owner_;
  Keyboard keyboard_;
  std::set<std::string> pending_;
  std::set<std::string> granted_;
  Clock::time_point next_full_;
  std::deque<Listed> queue_;
  std::optional<Listed> prompted_;
  Clock::time_point prompted_at_;
};

}  // namespace

void follow_approvals(const approvals::Client& client, bool as_json, bool with_owner) {
  const Descriptor watching = client.watch();
  Follower(client, as_json, with_owner).run();
}

}  // namespace postern
