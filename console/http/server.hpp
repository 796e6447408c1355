// A small HTTP server, off the request path. Only its source file includes Beast.
#pragma once

#include <functional>

#include "base/descriptor.hpp"
#include "console/http/message.hpp"

namespace postern::console {

struct HttpService {
  // It runs on a pool of threads, may block, and must not throw.
  std::function<HttpReply(const HttpRequest&)> answer;
  std::function<void()> on_ready;
};

// Returns after SIGTERM or SIGINT, once the answers that have begun are done.
void serve_http(Descriptor listener, bool is_v4, const HttpService& service);

}  // namespace postern::console
