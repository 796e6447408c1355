// Reads one HTTP/1 message from bytes, with no I/O. Beast does the parsing; this refuses the
// spellings that Beast accepts and that another parser could read differently.
#pragma once

#include <memory>

#include "config/limits.hpp"
#include "filters/http/body.hpp"
#include "filters/http/message.hpp"

namespace postern {

// Each call is given all the input that is not yet consumed, and removes from it what it has used.
// Every refusal is a `malformed_request`.
class Http1Parser {
 public:
  Http1Parser(Request& request, Headers& trailers, const Limits& limits);
  // `is_bodiless` for the answer to a HEAD or CONNECT request.
  Http1Parser(Response& response, Headers& trailers, const Limits& limits, bool is_bodiless);
  ~Http1Parser();

  // True once the head is complete.
  Result<bool> read_head(std::string_view& input);
  Result<Piece> read_body(std::string_view& input);

  bool is_done() const;
  // The body ends where the connection does.
  bool needs_close() const;
  bool is_http10() const;
  bool keeps_alive() const;

  class Engine;

 private:
  std::unique_ptr<Engine> engine_;
};

}  // namespace postern
