#include "proxy/upstream/pool_dispatcher.hpp"

#include "proxy/upstream/fetch.hpp"

namespace postern {

Future<Result<Reply>> PoolDispatcher::fetch(HttpCall call) {
  auto future = make_future<Result<Reply>>();
  fetches_.spawn(run(std::move(call), future));
  return future;
}

// A driver abandons its wait on this same thread.
Task<> PoolDispatcher::run(HttpCall call, Future<Result<Reply>> future) {
  Signal changed;
  const std::stop_token cancellation = future->cancellation();
  const std::stop_callback on_cancel(cancellation, [&changed] { changed.notify(); });
  auto fetching = postern::fetch(pool_, call);
  fetching.start(changed);
  while (!fetching.done() && !cancellation.stop_requested()) co_await changed;
  if (fetching.done()) future->set(fetching.result());
}

// Work that finds no room, or throws, is never done, and so meets the wait's deadline.
Future<Done> PoolDispatcher::offload(std::function<void()> work) {
  auto future = make_future<Done>();
  threads_.post([future, work = std::move(work)](const std::stop_token& /*stop*/) {
    if (future->cancellation().stop_requested()) return;
    work();
    future->set({});
  });
  return future;
}

}  // namespace postern
