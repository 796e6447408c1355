// A small HTTPS server on one thread, off the request path. Only its source file includes Beast.
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "base/descriptor.hpp"
#include "proxy/webhook/serving_certificate.hpp"

namespace postern {

struct HttpsReply {
  unsigned status = 200;
  std::string body;
  std::string_view content_type = "text/plain; charset=utf-8";
};

struct HttpsService {
  std::function<HttpsReply(std::string_view method, std::string_view path, std::string_view body)>
      answer;
  std::function<void()> on_ready;
  std::size_t max_body_bytes;
  // How long it goes on after SIGTERM, while its address is being withdrawn.
  std::chrono::seconds drain;
};

// Returns after SIGTERM or SIGINT.
void serve_https(Descriptor listener, bool is_v4, ServingCertificate& certificate,
                 const HttpsService& service);

}  // namespace postern
