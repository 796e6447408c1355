#include "proxy/net/loop.hpp"

#include <csignal>
#include <deque>

#include <boost/asio/basic_signal_set.hpp>
#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>

namespace postern {
namespace {

namespace asio = boost::asio;
using Executor = asio::io_context::executor_type;
using boost::system::error_code;

thread_local Loop* current_loop = nullptr;

}  // namespace

struct Loop::State {
  asio::io_context io{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor> ticker{io};
  bool is_ticking = false;
  bool is_poll_awaited = false;
  Signal polled;

  // A thread with no deadline to keep sleeps until a descriptor or a post wakes it.
  void tick_if_needed() {
    if (is_ticking || !has_deadlines()) return;
    is_ticking = true;
    ticker.expires_at(Deadline((Clock::now().time_since_epoch() / tick + 1) * tick));
    ticker.async_wait([this](error_code /*never cancelled*/) {
      is_ticking = false;
      expire_deadlines(Clock::now());
    });
  }
};

Loop::Loop() : state_(std::make_unique<State>()) {}
Loop::~Loop() = default;

Loop& Loop::current() { return *current_loop; }

void Loop::run(Task<> main) {
  current_loop = this;
  const auto until_main_ends = asio::make_work_guard(state_->io);
  state_->io.restart();
  Signal finished;
  main.start(finished);
  for (bool is_idle = resume_ready(); !main.done(); is_idle = resume_ready()) {
    state_->tick_if_needed();
    if (state_->is_poll_awaited) {
      if (state_->io.poll() > 0) resume_ready();
      state_->is_poll_awaited = false;
      state_->polled.notify();
      continue;
    }
    // Handlers only notify. All are run before any coroutine, so that what those write leaves
    // together. An event that nobody waits for is not worth a second look at the sockets.
    if (is_idle) state_->io.run_one();
    if (!is_idle || has_ready()) state_->io.poll();
  }
  main.result();
}

Signal& Loop::next_poll() {
  state_->is_poll_awaited = true;
  return state_->polled;
}

void Loop::post(std::function<void()> action) { asio::post(state_->io, std::move(action)); }

// A handler shares this, since one that is already queued cannot be cancelled.
struct AsyncFd::State {
  struct Direction {
    bool is_ready = true;
    Signal ready;
  };

  State(asio::io_context& io, int number) : descriptor(io.get_executor(), number) {}

  static void await(const std::shared_ptr<State>& state, Direction& direction,
                    asio::posix::descriptor_base::wait_type type) {
    if (!std::exchange(direction.is_ready, false)) return;
    state->descriptor.async_wait(type, [state, &direction](error_code /*the call will tell*/) {
      direction.is_ready = true;
      direction.ready.notify();
    });
  }

  asio::posix::basic_stream_descriptor<Executor> descriptor;
  Direction read;
  Direction write;
};

AsyncFd::AsyncFd(Descriptor descriptor)
    : state_(std::make_shared<State>(Loop::current().state_->io, descriptor.get())) {
  descriptor.release();
}

// release() takes it off epoll, which closing does not while a forked child has a copy.
AsyncFd::~AsyncFd() {
  if (state_) close(state_->descriptor.release());
}

int AsyncFd::get() const { return state_->descriptor.native_handle(); }
bool AsyncFd::may_read() const { return state_->read.is_ready; }
bool AsyncFd::may_write() const { return state_->write.is_ready; }
Signal& AsyncFd::readable() { return state_->read.ready; }
Signal& AsyncFd::writable() { return state_->write.ready; }

void AsyncFd::read_would_block() {
  State::await(state_, state_->read, asio::posix::descriptor_base::wait_read);
}

void AsyncFd::write_would_block() {
  State::await(state_, state_->write, asio::posix::descriptor_base::wait_write);
}

struct SignalSet::State {
  explicit State(asio::io_context& io) : set(io) {}

  asio::basic_signal_set<Executor> set;
  sigset_t numbers{};
  std::deque<int> received;
  Signal arrival;

  static void keep_waiting(const std::shared_ptr<State>& state) {
    state->set.async_wait([weak = std::weak_ptr(state)](error_code error, int number) {
      const auto alive = weak.lock();
      if (error || !alive) return;
      alive->received.push_back(number);
      alive->arrival.notify();
      keep_waiting(alive);
    });
  }
};

SignalSet::SignalSet(std::span<const int> numbers)
    : state_(std::make_shared<State>(Loop::current().state_->io)) {
  sigemptyset(&state_->numbers);
  for (const int number : numbers) {
    state_->set.add(number);
    sigaddset(&state_->numbers, number);
  }
  State::keep_waiting(state_);
  pthread_sigmask(SIG_UNBLOCK, &state_->numbers, nullptr);
}

SignalSet::~SignalSet() { pthread_sigmask(SIG_BLOCK, &state_->numbers, nullptr); }

Task<std::optional<int>> SignalSet::next(Signal& also) {
  auto& received = state_->received;
  if (received.empty()) co_await wait_until(never, &state_->arrival, &also);
  if (received.empty()) co_return std::nullopt;
  const int number = received.front();
  received.pop_front();
  co_return number;
}

}  // namespace postern
