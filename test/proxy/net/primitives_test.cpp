#include <algorithm>
#include <array>
#include <atomic>
#include <latch>
#include <list>
#include <thread>
#include <vector>

#include "base/descriptor.hpp"
#include "base/log.hpp"
#include "proxy/limits/resource_limit.hpp"
#include "proxy/net/buffer.hpp"
#include "proxy/net/relay_budget.hpp"
#include "proxy/net/task.hpp"
#include "proxy/net/thread_pool.hpp"
#include "test/unit/property.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

Task<int> number_after(Signal& signal, int number) {
  co_await signal;
  if (number < 0) throw std::runtime_error("negative");
  co_return number;
}

Task<int> sum_after(Signal& signal, int second, std::shared_ptr<int> first) {
  co_return *first + co_await number_after(signal, second);
}

Task<> count_wakes(Deadline deadline, Signal& a, Signal& b, int& wakes) {
  while (true) {
    co_await wait_until(deadline, &a, &b);
    ++wakes;
  }
}

Task<> yield_for_ever() {
  while (true) co_await next_turn();
}

TEST(Task, ResumesFromTheLoopAndNeverInsideNotify) {
  Signal signal;
  Signal finished;
  auto task = sum_after(signal, 2, std::make_shared<int>(1));
  task.start(finished);
  signal.notify();
  EXPECT_FALSE(task.done());
  EXPECT_TRUE(resume_ready());
  ASSERT_TRUE(task.done());
  EXPECT_EQ(task.result(), 3);
}

TEST(Task, PassesAnExceptionToItsAwaiter) {
  Signal signal;
  Signal finished;
  auto task = sum_after(signal, -1, std::make_shared<int>(1));
  task.start(finished);
  signal.notify();
  resume_ready();
  EXPECT_THROW(task.result(), std::runtime_error);
}

TEST(Task, LogsAnExceptionThatNobodyAsksFor) {
  const auto logged_when = [](bool is_asked) {
    testing::internal::CaptureStderr();
    {
      Signal signal;
      auto task = number_after(signal, -1);
      task.start(signal);
      signal.notify();
      resume_ready();
      if (is_asked) EXPECT_THROW(task.rethrow(), std::runtime_error);
    }
    flush_log();
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_TRUE(logged_when(false).ends_with("error: negative\n"));
  EXPECT_EQ(logged_when(true), "");
}

TEST(Log, NeverWaitsForABlockedPipeAndSaysWhatItLost) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Descriptor reading(ends[0]);
  const Descriptor usual(dup(STDERR_FILENO));
  dup2(Descriptor(ends[1]).get(), STDERR_FILENO);
  for (int count = 0; count < 20'000; ++count) log_error("nobody is reading this yet");
  std::string text;
  for (std::array<char, 65536> block; !text.ends_with(" lines are lost\n");)
    text.append(block.data(), read(reading.get(), block.data(), block.size()));
  flush_log();
  dup2(usual.get(), STDERR_FILENO);
  const auto lost = std::stoi(text.substr(text.rfind("and ") + 4));
  EXPECT_EQ(std::ranges::count(text, '\n') - 1 + lost, 20'000);
}

TEST(Task, IsCancelledByItsDestructionEvenWhenReadyToRun) {
  Signal signal;
  Signal finished;
  const auto held = std::make_shared<int>(1);
  auto task = sum_after(signal, 2, held);
  task.start(finished);
  signal.notify();
  EXPECT_EQ(held.use_count(), 2);
  task = {};
  EXPECT_EQ(held.use_count(), 1);
  EXPECT_TRUE(resume_ready());
}

TEST(Signal, KeepsNoStateAndWakesAWaiterOnce) {
  Signal a;
  Signal b;
  Signal finished;
  int wakes = 0;
  a.notify();
  auto task = count_wakes(never, a, b, wakes);
  task.start(finished);
  resume_ready();
  EXPECT_EQ(wakes, 0);
  a.notify();
  b.notify();
  resume_ready();
  EXPECT_EQ(wakes, 1);
}

TEST(Signal, ABusyCoroutineLeavesTheSocketsATurn) {
  Signal finished;
  auto task = yield_for_ever();
  task.start(finished);
  EXPECT_FALSE(resume_ready());
}

// The schedule belongs to a thread, so one of its own keeps the moved clock from other tests.
TEST(Deadline, IsNotReachedEarlyThoughTheWheelGoesRound) {
  std::jthread([] {
    Signal never_notified;
    Signal finished;
    int wakes = 0;
    const Deadline deadline = Clock::now() + 1h;
    auto task = count_wakes(deadline, never_notified, never_notified, wakes);
    task.start(finished);
    expire_deadlines(deadline - 1ms);
    resume_ready();
    EXPECT_EQ(wakes, 0);
    expire_deadlines(deadline + tick);
    resume_ready();
    EXPECT_EQ(wakes, 1);
  });
}

TEST(Deadline, FinishByCancelsOnlyWhatIsLate) {
  std::jthread([] {
    Signal signal;
    Signal silent;
    Signal finished;
    const auto held = std::make_shared<int>(1);
    auto prompt = finish_by(Clock::now() + 1h, number_after(signal, 7));
    auto late = finish_by(Clock::now(), sum_after(silent, 2, held));
    prompt.start(finished);
    late.start(finished);
    signal.notify();
    expire_deadlines(Clock::now() + 2 * tick);
    resume_ready();
    ASSERT_TRUE(prompt.done() && late.done());
    EXPECT_EQ(prompt.result(), 7);
    EXPECT_EQ(late.result(), std::nullopt);
    EXPECT_EQ(held.use_count(), 1);
  });
}

TEST(Task, ABusyLaneKeepsAnotherWaitingForOneTurn) {
  Signal busy;
  Signal neighbour;
  Signal finished;
  int busy_wakes = 0;
  int neighbours_wakes = 0;
  std::vector<Task<>> tasks;
  {
    const LaneScope lane(std::array<std::uint8_t, 1>{1});
    while (tasks.size() < 5000)
      tasks.emplace_back(count_wakes(never, busy, finished, busy_wakes)).start(finished);
  }
  {
    const LaneScope lane(std::array<std::uint8_t, 1>{2});
    tasks.emplace_back(count_wakes(never, neighbour, finished, neighbours_wakes)).start(finished);
  }
  busy.notify();
  neighbour.notify();
  resume_ready();
  resume_ready();
  EXPECT_EQ(neighbours_wakes, 1);
  EXPECT_LT(busy_wakes, 5000);
}

TEST(Buffer, BehavesAsAQueueOfBytes) {
  for_all([] {
    Buffer buffer;
    std::string model;
    for (char step = 'a'; step < 'm'; ++step) {
      const auto size =
          std::array<std::size_t, 5>{0, 1, 4096, 50'000, Buffer::block_size}[below(5)];
      const auto action = below(4);
      if (action == 0) {
        buffer.rest();
      } else if (action == 1) {
        buffer.consume(std::min(size, model.size()));
        model.erase(0, size);
      } else {
        model.append(size, step);
        buffer.append(std::string(size, step));
      }
      if (buffer.view() != model) RC_FAIL("the buffer has lost or changed bytes");
    }
  });
}

TEST(ThreadPool, SourcesTakeTurns) {
  const auto busy = IpAddress::parse("192.0.2.1").value();
  const auto neighbour = IpAddress::parse("192.0.2.2").value();
  std::latch all_posted(1);
  std::latch all_done(5);
  std::string order;
  std::latch is_blocked(1);
  ThreadPool pool;
  pool.post([&](const std::stop_token& /*stop*/) {
    is_blocked.count_down();
    all_posted.wait();
  });
  is_blocked.wait();
  for (const char who : std::string_view("bbbbn")) {
    const auto work = [&, who](const std::stop_token& /*stop*/) {
      order += who;
      all_done.count_down();
    };
    pool.post(work, who == 'b' ? busy : neighbour);
  }
  all_posted.count_down();
  all_done.wait();
  EXPECT_EQ(order, "bnbbb");
}

TEST(Charge, LeavesRoomForALaterFlowAndForAnotherSource) {
  FairPool pool(1600, 800);
  std::array<Charge, 3> flows;
  flows[0].draw_on(&pool, IpAddress::parse("192.0.2.1").value());
  flows[1].draw_on(&pool, IpAddress::parse("192.0.2.1").value());
  flows[2].draw_on(&pool, IpAddress::parse("192.0.2.2").value());
  EXPECT_EQ(flows[0].resize(10'000), 600);
  EXPECT_EQ(flows[1].resize(10'000), 150);
  EXPECT_EQ(flows[2].resize(10'000), 318);
  // The first must now make way, but pays for what it has not given back yet.
  EXPECT_LT(flows[0].resize(10'000, 500), 400);
  EXPECT_EQ(pool.used(), 500 + 150 + 318);
  for (Charge& flow : flows) flow.release();
  EXPECT_EQ(pool.used(), 0);
}

TEST(ResourceLimit, BoundsEachSourceAndTheTotal) {
  ResourceLimit quota(10, 6);
  const auto source = [](const char* text) { return IpAddress::parse(text).value(); };
  ResourceLimit::Hold other(quota, source("192.0.2.2"));
  {
    ResourceLimit::Hold first(quota, source("192.0.2.1"));
    ResourceLimit::Hold second(quota, source("192.0.2.1"));
    EXPECT_TRUE(first.grow(4));
    EXPECT_FALSE(second.grow(3) || second.grow(SIZE_MAX));
    EXPECT_TRUE(second.grow(2));
    EXPECT_FALSE(other.grow(5));
    const ResourceLimit::Hold moved(std::move(first));
    EXPECT_EQ(quota.used(), 6);
  }
  EXPECT_EQ(quota.used(), 0);
  EXPECT_TRUE(other.grow(6));
}

TEST(ResourceLimit, GrantsWhatWaitsOnceThereIsRoomAndTakesBackWhatIsWithdrawn) {
  using Room = ResourceLimit::Room;
  ResourceLimit quota(10, 10);
  ResourceLimit::Hold holder(quota, {});
  int wakes = 0;
  const auto wake = [&] { ++wakes; };
  EXPECT_EQ(holder.request(11, 0, wake), Room::never);
  EXPECT_EQ(holder.request(8, 5, wake), Room::granted);
  {
    ResourceLimit::Hold large(quota, {});
    ResourceLimit::Hold small(quota, {});
    EXPECT_EQ(large.request(6, 0, wake), Room::later);
    EXPECT_EQ(small.request(3, 0, wake), Room::later);
    holder.shrink(1);
    EXPECT_EQ(wakes, 1);
    EXPECT_EQ(small.request(3, 0, wake), Room::granted);
    holder.shrink(7);
    EXPECT_EQ(wakes, 2);
    EXPECT_EQ(quota.used(), 9);
  }
  EXPECT_EQ(quota.used(), 0);
}

TEST(ResourceLimit, IsNeverOverdrawnByThreads) {
  ResourceLimit quota(1000, 1000);
  std::atomic<int> granted = 0;
  std::list<ResourceLimit::Hold> holds;
  std::vector<std::jthread> threads(4);
  for (auto& thread : threads) {
    thread = std::jthread([&granted, &hold = holds.emplace_back(quota, IpAddress{})] {
      while (hold.grow(1)) ++granted;
    });
  }
  threads.clear();
  EXPECT_EQ(granted, 1000);
  holds.clear();
  EXPECT_EQ(quota.used(), 0);
}

}  // namespace
}  // namespace postern
