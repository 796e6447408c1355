// A request's body: first what has been buffered, then the rest as it arrives.
#pragma once

#include "filters/http/decoder.hpp"
#include "filters/step.hpp"
#include "proxy/limits/resource_limit.hpp"
#include "proxy/net/channel.hpp"

namespace postern {

class RequestBody final : public Body {
 public:
  RequestBody(Downstream& client, Request& request, BufferedBody& body, const Limits& limits,
              ResourceLimit::Hold budget, ExchangeControl& exchange, Signal& woken)
      : client_(client),
        request_(request),
        body_(body),
        limits_(limits),
        budget_(std::move(budget)),
        exchange_(exchange),
        woken_(woken) {}

  // It waits for memory first, if there is none.
  Task<std::optional<Refusal>> read(NeedBody need);
  // Once the call is authorized: charges the source for what the body has turned out to be.
  bool is_charged() const { return budget_.amount() == body_.weight(); }
  Task<std::optional<Refusal>> settle_charge();
  // Reads what is here already, so that bad framing is refused before anything is dialled.
  std::optional<Refusal> read_arrived();
  // The same, but it waits a moment for a client that sends its head and its body apart.
  Task<> peek();

  Result<Piece> take() override;
  // Starts again from the first byte. False if too much has gone by to have been kept.
  bool rewind();
  // After an upgrade, what the client sends next is the body.
  void reopen() { is_open_again_ = true; }
  // Whoever ends the pause has the body pulled again.
  void set_paused(bool is_paused) { is_paused_ = is_paused; }

 private:
  // These add one piece to the buffer.
  void keep(const Piece& piece);
  Result<Piece> keep_one();
  void send_continue();
  Task<std::optional<Refusal>> reserve(std::size_t bytes, std::size_t at_least);
  Task<std::optional<Refusal>> weigh(Coding coding, std::size_t limit);

  Downstream& client_;
  Request& request_;
  BufferedBody& body_;
  const Limits& limits_;
  ResourceLimit::Hold budget_;
  ExchangeControl& exchange_;
  Signal& woken_;
  std::size_t guessed_bytes_ = 0;  // What `inflated_bytes` was set to for want of its real value.
  std::size_t offset_ = 0;
  bool is_all_kept_ = true;
  bool is_open_again_ = false;
  bool is_paused_ = false;
};

}  // namespace postern
