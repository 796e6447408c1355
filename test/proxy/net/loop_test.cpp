#include "proxy/net/loop.hpp"

#include <array>
#include <string>
#include <thread>

#include <fcntl.h>
#include <gtest/gtest.h>

namespace postern {
namespace {

Task<> note_when_readable(AsyncFd& descriptor, std::string& order) {
  descriptor.read_would_block();
  co_await descriptor.readable();
  order += "read ";
}

Task<> poll_beside_a_pipe(std::string& order) {
  std::array<int, 2> ends{};
  EXPECT_EQ(pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC), 0);
  AsyncFd from{Descriptor(ends[0])};
  const Descriptor to(ends[1]);
  Signal finished;
  Task<> reader = note_when_readable(from, order);
  reader.start(finished);

  co_await Loop::current().next_poll();
  order += "quiet ";
  EXPECT_EQ(write(to.get(), "x", 1), 1);
  co_await Loop::current().next_poll();
  order += "polled";
}

TEST(Loop, RunsWhatIsReadyBeforeTheWaitersOfAPollAndNeverBlocksForIt) {
  std::string order;
  std::jthread([&] { Loop().run(poll_beside_a_pipe(order)); }).join();
  EXPECT_EQ(order, "quiet read polled");
}

}  // namespace
}  // namespace postern
