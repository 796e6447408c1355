// What a filter may ask for, against a listener on loopback.
#include <thread>

#include <gtest/gtest.h>

#include "proxy/net/socket.hpp"
#include "proxy/upstream/pool_dispatcher.hpp"

namespace postern {
namespace {

Task<> until_done(std::shared_ptr<Completion> future) {
  co_await await_callback<bool>(
      [&](auto deliver) { future->subscribe([deliver] { deliver(true); }); });
}

Task<std::unique_ptr<Stream>> accept_one(AsyncFd& listener) {
  listener.read_would_block();
  co_await listener.readable();
  co_return std::make_unique<Stream>(
      AsyncFd(Descriptor(accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK))));
}

Task<> read_request(Stream& stream) {
  while (!stream.input().ends_with("question")) co_await stream.fill_by(never);
  stream.consume(stream.input().size());
}

Task<> fetch_and_cancel(const Settings& settings, UpstreamContext& context) {
  AsyncFd listener(listen_on({IpAddress::parse("127.0.0.1").value(), 0}));
  HttpCall call{{{"127.0.0.1", local_address(listener.get()).port}, false},
                {{}, "POST", "/", "service.test"},
                "question",
                100};
  call.head.set_body_length(call.body.size());
  Pool pool(settings, context);
  ThreadPool threads;
  PoolDispatcher dispatcher(pool, threads);

  const auto answered = dispatcher.fetch(call);
  const auto service = co_await accept_one(listener);
  co_await read_request(*service);
  service->write("HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nyes");
  co_await until_done(answered);
  EXPECT_EQ(answered->value()->body, "yes");

  // The pool's connection carries the next, and is closed when nobody waits for that.
  const auto abandoned = dispatcher.fetch(call);
  co_await read_request(*service);
  abandoned->abandon();
  EXPECT_NE(co_await service->fill_by(never), Stream::Read::more);
  EXPECT_FALSE(abandoned->is_done());

  const auto ran_on = std::make_shared<std::thread::id>(std::this_thread::get_id());
  co_await until_done(dispatcher.offload([ran_on] { *ran_on = std::this_thread::get_id(); }));
  EXPECT_NE(*ran_on, std::this_thread::get_id());
}

TEST(Dispatcher, FetchesOverThePoolCancelsAndOffloads) {
  std::jthread([] {
    const Settings settings;
    Loop loop;
    UpstreamContext context(settings);
    loop.run(fetch_and_cancel(settings, context));
  });
}

}  // namespace
}  // namespace postern
