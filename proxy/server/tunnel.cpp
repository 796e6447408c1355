#include "proxy/server/tunnel.hpp"

#include "filters/refusal_reply.hpp"
#include "filters/tunnel.hpp"
#include "proxy/http1/writer.hpp"
#include "proxy/net/raw_channel.hpp"
#include "proxy/server/protocol_sniffer.hpp"
#include "proxy/server/upload_guard.hpp"

namespace postern {
namespace {

// While a filter waits, so much is read in order to notice that the client has left.
constexpr std::size_t max_early_bytes = std::size_t{16} << 10;

// A tunnel to one name must not be used to ask a shared front end for another. The origin may speak
// first, so the client's hello is checked on its way through.
class ServerNameGuard final : public Body {
 public:
  ServerNameGuard(Stream& source, const ConnectionTarget& target)
      : source_(source), target_(target) {}

  Result<Piece> take() override {
    while (is_holding_) {
      auto piece = take_raw(source_, Peer::client);
      if (!piece || !piece->has_bytes()) return piece;
      held_ += piece->bytes;
      // Other protocols can begin with the byte that TLS does, but not with its version too.
      if (held_ == "\x16") continue;
      if (held_.starts_with("\x16\x03")) {
        const auto hello = ClientHello::parse(held_);
        if (!hello) return hello.error();
        if (!*hello) continue;
        if (auto refusal = target_.named((*hello)->server_name).refusal) return std::move(*refusal);
      }
      is_holding_ = false;
      return Piece::of(held_);
    }
    held_ = std::string();
    return take_raw(source_, Peer::client);
  }

 private:
  Stream& source_;
  const ConnectionTarget& target_;
  std::string held_;
  bool is_holding_ = true;
};

}  // namespace

Tunnel::Tunnel(Client& client, const ConnectionTarget& target, Stream& stream)
    : DrivenFlow(client),
      stream_(stream),
      request_(tunnel_request(target.authority.value_or(Authority{}))),
      upload_(std::make_unique<ServerNameGuard>(stream, target)) {
  start_driver(client.admission_for(target), request_, no_body_, FlowKind::tunnel);
  if (auto refusal = client.refusal_of(target)) driver_->refuse(*refusal);
}

Tunnel::~Tunnel() {
  if (worker_.stop) driver_->refuse(*worker_.stop);
  attempt_.reset();
  driver_->finish();
  if (!is_probe_ || must_record_first()) record_end();
  driver_.reset();
}

Record Tunnel::describe() const {
  Record record = new_record(info_);
  record.traffic = traffic_;
  return record;
}

Task<bool> Tunnel::settle(std::function<Outcome()> ask) {
  Outcome outcome = ask();
  while (std::holds_alternative<Undecided>(outcome)) {
    auto read = Stream::Read::more;
    while (read == Stream::Read::more && stream_.input().size() < max_early_bytes)
      read = stream_.fill();
    if (read == Stream::Read::broken || (read == Stream::Read::closed && stream_.input().empty())) {
      driver_->refuse(lost(Peer::client));
    } else {
      co_await wait_until(driver_->deadline(), &woken, &rules_changed, &stream_.readable());
    }
    check_revoked();
    outcome = ask();
  }
  if (std::holds_alternative<Reply>(outcome))
    driver_->refuse(malformed("postern answers for this host itself, and only over HTTP"));
  co_return is_allowed(outcome);
}

Task<> Tunnel::open() {
  if (!co_await settle([this] { return driver_->commit(); })) co_return;
  if (check_revoked()) co_return;
  guarded_upload_ = std::make_unique<UploadGuard>(*upload_, *driver_, worker_.snapshot,
                                                  static_cast<ExchangeControl&>(*this));
  attempt_.emplace(driver_->make_attempt(*guarded_upload_, 0));
  if (!co_await settle([this] { return driver_->prepare(*attempt_); })) co_return;
  if (auto refusal = must_record_first() ? co_await record_first() : std::nullopt)
    co_return driver_->refuse(*refusal);
  auto dialled = co_await worker_.pool.dialler().dial(attempt_->destination(), Alpn::nothing);
  if (!dialled) co_return driver_->refuse(dialled.error());
  origin_ = std::move(*dialled);
}

Task<Stream*> Tunnel::dial_ahead() {
  is_probe_ = true;
  unlink();
  co_await open();
  co_return origin_.get();
}

void Tunnel::refuse_with_question() {
  driver_->authorize();
  driver_->refuse(lost(Peer::client));
}

Task<> Tunnel::run() {
  if (!std::exchange(is_probe_, false)) {
    co_await open();
  } else if (!must_record_first()) {
    worker_.recorder.track(*this);
  }
  if (origin_) {
    co_await relay();
  } else if (is_denial(driver_->refusal()->reason)) {
    send_refusal();
  } else {
    stream_.abort();
  }
}

Task<> Tunnel::relay() {
  RawChannel inside(stream_, Peer::client);
  RawChannel outside(*origin_, Peer::origin);
  BodyPipe download(outside);
  Response connected;
  const auto respond = [&]() -> Outcome {
    const ResponseOutcome outcome = driver_->on_response(*attempt_, connected, download);
    if (std::holds_alternative<Allowed>(outcome)) return Allowed{};
    if (std::holds_alternative<Undecided>(outcome)) return Undecided{};
    driver_->refuse(lost(Peer::origin));
    return *driver_->refusal();
  };
  if (check_revoked() || !co_await settle(respond) || check_revoked()) co_return;
  Relay relay(inside, outside, worker_.limits, traffic_, *this);
  if (auto failure = co_await relay.tunnel(attempt_->body().output(), download.output()))
    driver_->refuse(*failure);
}

// Whatever the client speaks, its user is best served by text that says why.
void Tunnel::send_refusal() {
  const Reply reply = refusal_reply({}, {*driver_->refusal(), info_.policy(), id_});
  stream_.write(write_response_head(reply.head, Framing::length, "close") + reply.body);
}

}  // namespace postern
