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
      : RevocationWatch(client.worker.rules_changed),
        AuditedFlow(client),
        target_(target),
        first_admission_(client.admission_for(target)),
        admission_(first_admission_),
        info_(authorize_tunnel(*admission_)) {
    if (auto refusal = client.refusal_of(target)) decider().refuse(*refusal);
  }
  Tunnel(const Tunnel&) = delete;
  Tunnel& operator=(const Tunnel&) = delete;
  ~Tunnel() {
    if (client_.worker.stop) decider().refuse(*client_.worker.stop);
    record_end();
  }

  Task<> run(Stream& stream, std::unique_ptr<Stream> origin) {
    if (info_.decision() == Decision::deny) co_return refuse(stream, *info_.refusal());
    if (auto refusal = must_record_first() ? co_await record_first() : std::nullopt) {
      decider().refuse(*refusal);
      co_return refuse(stream, *refusal);
    }
    RawChannel inside(stream, Peer::client);
    if (!origin) {
      auto dialled =
          co_await client_.worker.pool.dialler().dial(admission_->destination, Alpn::nothing);
      if (!dialled) co_return decider().refuse(dialled.error());
      origin = std::move(*dialled);
    }
    if (auto refusal = check_revoked()) co_return decider().refuse(*refusal);
    RawChannel outside(*origin, Peer::origin);
    ServerNameGuard guard(inside, target_);
    Relay relay(inside, outside, client_.worker.limits, traffic_, *this);
    if (auto failure = co_await relay.tunnel(guard, outside)) decider().refuse(*failure);
  }

 private:
  Decider decider() { return {FlowKind::tunnel, admission_.get(), info_}; }

  Record describe() const override {
    Record record = client_.new_record(info_, first_admission_.get());
    record.policy_version = admission_->snapshot->policy_version;
    record.traffic = traffic_;
    return record;
  }

  std::optional<Refusal> check_revoked() override {
    if (admission_->is_current(client_.worker.snapshot)) return std::nullopt;
    const auto older = std::exchange(admission_, client_.admission_for(target_));
    info_ = authorize_tunnel(*admission_);
    return info_.decision() == Decision::deny ? info_.refusal()
                                              : admission_->check_addresses_of(*older);
  }

  // Whatever the client speaks, its user is best served by text that says why.
  void refuse(Stream& stream, const Refusal& refusal) const {
    const Reply reply = refusal_reply({}, {refusal, info_.policy(), id_});
    stream.write(write_response_head(reply.head, Framing::length, "close") + reply.body);
  }

  const ConnectionTarget& target_;
  std::shared_ptr<const ConnectionAdmission> first_admission_;
  std::shared_ptr<const ConnectionAdmission> admission_;
  StreamInfo info_;
  Traffic traffic_;
};

// A connection that is made only to hear whether the origin speaks first.
class Probe final : AuditedFlow {
 public:
  Probe(Client& client, const ConnectionAdmission& admission)
      : AuditedFlow(client), admission_(admission), info_(authorize_tunnel(admission)) {
    unlink();
  }
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;
  ~Probe() {
    if (must_record_first()) record_end();
  }

  Task<Result<std::unique_ptr<Stream>>> dial() {
    if (auto refusal = must_record_first() ? co_await record_first() : std::nullopt) {
      decider().refuse(*refusal);
      co_return std::move(*refusal);
    }
    co_return co_await client_.worker.pool.dialler().dial(admission_.destination, Alpn::nothing);
  }

 private:
  Decider decider() { return {FlowKind::tunnel, &admission_, info_}; }
  Record describe() const override { return client_.new_record(info_, &admission_); }

  const ConnectionAdmission& admission_;
  StreamInfo info_;
};

}  // namespace

Task<Result<std::unique_ptr<Stream>>> dial_ahead(Client& client,
                                                 const ConnectionAdmission& admission) {
  Probe probe(client, admission);
  co_return co_await probe.dial();
}

Task<> tunnel(Client& client, const ConnectionTarget& target, Stream& stream,
              std::unique_ptr<Stream> origin) {
  Tunnel one(client, target);
  co_await one.run(stream, std::move(origin));
}

}  // namespace postern
