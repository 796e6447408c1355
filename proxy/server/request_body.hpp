// A request's body: first what has been buffered, then the rest as it arrives.
#pragma once

#include "filters/step.hpp"
#include "proxy/limits/resource_limit.hpp"
#include "proxy/net/channel.hpp"

namespace postern {

class RequestBody final : public Body {
 public:
  RequestBody(Downstream& client, Request& request, BufferedBody& body, const Limits& limits,
              ResourceLimit::Hold budget)
      : client_(client),
        request_(request),
        body_(body),
        limits_(limits),
        budget_(std::move(budget)) {}

  Task<std::optional<Refusal>> read(NeedBody need);
  // Reads what is here already, so that bad framing is refused before anything is dialled.
  std::optional<Refusal> read_arrived();
  // The same, but it waits a moment for a client that sends its head and its body apart.
  Task<> peek();

  Result<Piece> take() override;
  // Starts again from the first byte. False if too much has gone by to have been kept.
  bool rewind();
  // After an upgrade, what the client sends next is the body.
  void reopen() { is_open_again_ = true; }

 private:
  // These add one piece to the buffer.
  void keep(const Piece& piece);
  Result<Piece> keep_one();
  void send_continue();

  Downstream& client_;
  Request& request_;
  BufferedBody& body_;
  const Limits& limits_;
  ResourceLimit::Hold budget_;
  std::size_t offset_ = 0;
  bool is_all_kept_ = true;
  bool is_open_again_ = false;
};

}  // namespace postern
