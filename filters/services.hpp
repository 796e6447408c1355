// What filters may ask for. They have no sockets and never block, so whatever takes time comes back
// as a future.
#pragma once

#include <chrono>

#include "filters/future.hpp"
#include "filters/http/message.hpp"
#include "filters/route.hpp"

namespace postern {

class Secrets;

struct HttpCall {
  Destination destination;
  Request head;
  std::string body;
  std::size_t max_reply_bytes = 0;
  bool start_is_enough = false;  // A longer reply is cut short, and is no error.
};

// This one serves where nothing can wait: offline, and when a running flow is authorized again.
class Dispatcher {
 public:
  virtual ~Dispatcher() = default;

  // Over the worker's pool. It has effects, so it is not for `authorize`. Here it never completes.
  virtual Future<Result<Reply>> fetch(HttpCall /*call*/) { return make_future<Result<Reply>>(); }
  // Runs work off the worker, so the work must own what it uses. Here it runs at once.
  virtual Future<Done> offload(std::function<void()> work) {
    work();
    auto future = make_future<Done>();
    future->set({});
    return future;
  }
  static Dispatcher& without_waiting() {
    static Dispatcher dispatcher;
    return dispatcher;
  }
};

struct Services {
  Dispatcher* dispatcher = &Dispatcher::without_waiting();
  Secrets* secrets = nullptr;  // Null offline. Never for `authorize`.
};

}  // namespace postern
