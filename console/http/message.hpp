// What the console's server hands to its routes, and what they answer.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace postern::console {

struct HttpRequest {
  std::string method;
  std::string target;
  std::vector<std::pair<std::string, std::string>> headers;  // The names are in lower case.
  std::string body;
};

struct HttpReply {
  unsigned status = 200;
  std::string body;
  std::string_view content_type = "application/json";
};

// Any other std::runtime_error from a route is a 422.
struct HttpError : std::runtime_error {
  HttpError(unsigned code, const std::string& sentence)
      : std::runtime_error(sentence), status(code) {}
  unsigned status;
};

}  // namespace postern::console
