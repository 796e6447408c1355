#include "proxy/server/tunnel.hpp"

#include "filters/refusal_reply.hpp"
#include "proxy/http1/writer.hpp"
#include "proxy/server/audited_flow.hpp"
#include "proxy/server/protocol_sniffer.hpp"
#include "proxy/server/relay.hpp"

namespace postern {
namespace {

// A tunnel to one name must not be used to ask a shared front end for another. The origin may speak
// first, so the client's hello is checked on its way through.
class ServerNameGuard final : public Body {
 public:
  ServerNameGuard(Body& source, const ConnectionTarget& target)
      : source_(source), target_(target) {}

  Result<Piece> take() override {
    while (is_holding_) {
      auto piece = source_.take();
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
    return source_.take();
  }

 private:
  Body& source_;
  const ConnectionTarget& target_;
  std::string held_;
  bool is_holding_ = true;
};

class Tunnel final : RevocationWatch, AuditedFlow {
 public:
  Tunnel(Client& client, const ConnectionTarget& target)
      : RevocationWatch(client.worker.reloaded),
        AuditedFlow(client),
        target_(target),
        first_pass_(client.pass_for(target)),
        pass_(first_pass_),
        info_(pass_->judge_tunnel()) {
    if (auto refusal = client.refusal_of(target)) info_.set_refusal(std::move(*refusal));
  }
  Tunnel(const Tunnel&) = delete;
  Tunnel& operator=(const Tunnel&) = delete;
  ~Tunnel() {
    if (client_.worker.stop) info_.set_refusal(*client_.worker.stop);
    record_end();
  }

  Task<> run(Stream& stream, std::unique_ptr<Stream> origin) {
    if (info_.decision == Decision::deny) co_return refuse(stream, *info_.refusal);
    if (auto refusal = must_record_first() ? co_await record_first() : std::nullopt) {
      info_.set_refusal(*refusal);
      co_return refuse(stream, *refusal);
    }
    RawChannel inside(stream, Peer::client);
    if (!origin) {
      auto dialled = co_await client_.worker.pool.dialler().dial(pass_->destination, Alpn::nothing);
      if (!dialled) co_return info_.set_refusal(dialled.error());
      origin = std::move(*dialled);
    }
    if (auto refusal = check_revoked()) co_return info_.set_refusal(std::move(*refusal));
    RawChannel outside(*origin, Peer::origin);
    ServerNameGuard guard(inside, target_);
    Relay relay(inside, outside, client_.worker.limits, traffic_, *this);
    if (auto failure = co_await relay.tunnel(guard, outside))
      info_.set_refusal(std::move(*failure));
  }

 private:
  Record describe() const override {
    Record record = client_.new_record(info_, first_pass_.get());
    record.policy_version = pass_->snapshot->policy_version;
    record.traffic = traffic_;
    return record;
  }

  std::optional<Refusal> check_revoked() override {
    if (pass_->snapshot == client_.worker.snapshot) return std::nullopt;
    const auto older = std::exchange(pass_, client_.pass_for(target_));
    info_ = pass_->judge_tunnel();
    return info_.decision == Decision::deny ? info_.refusal : pass_->objection_to(*older);
  }

  // Whatever the client speaks, its user is best served by text that says why.
  void refuse(Stream& stream, const Refusal& refusal) const {
    const Reply reply = refusal_reply({}, refusal, info_.policy(), id_);
    stream.write(write_response_head(reply.head, Framing::length, "close") + reply.body);
  }

  const ConnectionTarget& target_;
  std::shared_ptr<const Pass> first_pass_;
  std::shared_ptr<const Pass> pass_;
  StreamInfo info_;
  Traffic traffic_;
};

// A connection that is made only to hear whether the origin speaks first.
class Probe final : AuditedFlow {
 public:
  Probe(Client& client, const Pass& pass)
      : AuditedFlow(client), pass_(pass), info_(pass.judge_tunnel()) {
    unlink();
  }
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;
  ~Probe() {
    if (must_record_first()) record_end();
  }

  Task<Result<std::unique_ptr<Stream>>> dial() {
    if (auto refusal = must_record_first() ? co_await record_first() : std::nullopt) {
      info_.set_refusal(*refusal);
      co_return std::move(*refusal);
    }
    co_return co_await client_.worker.pool.dialler().dial(pass_.destination, Alpn::nothing);
  }

 private:
  Record describe() const override { return client_.new_record(info_, &pass_); }

  const Pass& pass_;
  StreamInfo info_;
};

}  // namespace

Task<Result<std::unique_ptr<Stream>>> dial_ahead(Client& client, const Pass& pass) {
  Probe probe(client, pass);
  co_return co_await probe.dial();
}

Task<> tunnel(Client& client, const ConnectionTarget& target, Stream& stream,
              std::unique_ptr<Stream> origin) {
  Tunnel one(client, target);
  co_await one.run(stream, std::move(origin));
}

}  // namespace postern
