#include "proxy/server/connection.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "filters/tunnel.hpp"
#include "proxy/http1/server.hpp"
#include "proxy/http2/server.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/server/exchange.hpp"
#include "proxy/server/protocol_sniffer.hpp"
#include "proxy/server/tunnel.hpp"

namespace postern {
namespace {

// After this long without a byte, the client may be waiting for the server to speak first.
constexpr std::chrono::milliseconds sniff_timeout{200};
// The same for a caller that is denied. If it is wrong, a person is asked about a tunnel in vain.
constexpr std::chrono::seconds denied_sniff_timeout{1};

// What a tunnel to a host that is not the caller's could hope for.
Prospect prospect_of(const ConnectionTarget& target,
                     const std::shared_ptr<const ConnectionAdmission>& admission) {
  const bool could_be_one = !target.refusal && !target.secure && admission->denial &&
                            admission->admission && admission->admission->takes_any_bytes();
  return could_be_one ? prospect_of_tunnel(admission) : Prospect::none;
}

bool is_never_read(const ConnectionAdmission& admission) {
  return admission.admission && admission.admission->mode == Admission::Mode::opaque;
}

// Whether a person is to be asked about a tunnel although its client has sent nothing.
bool asks_about_silence(const ConnectionTarget& target,
                        const std::shared_ptr<const ConnectionAdmission>& admission) {
  const std::uint16_t port = admission->destination.authority.port;
  if ((port == 80 || port == 443) && !is_never_read(*admission)) return false;
  const Prospect prospect = prospect_of(target, admission);
  return prospect == Prospect::question || prospect == Prospect::hold;
}

// A tunnel that will be held must not have its TLS ended, as is done to tell a client why not.
bool is_relayed_unread(const ConnectionTarget& target,
                       const std::shared_ptr<const ConnectionAdmission>& admission) {
  if (target.refusal) return false;
  return is_opaque(*admission) ||
         (is_never_read(*admission) && prospect_of(target, admission) == Prospect::hold);
}

Alpn alpn_for(const Caller& caller) {
  const auto objects = [&](const FilterFactory* filter) { return filter->needs_http1(caller); };
  return std::ranges::any_of(all_filters(), objects) ? Alpn::http1 : Alpn::http1_and_http2;
}

class Connection {
 public:
  Connection(Worker& worker, Accepted& accepted)
      : worker_(worker),
        limits_(worker.limits),
        client_(worker, accepted.peer.ip),
        stream_(AsyncFd(std::move(accepted.socket))) {
    stream_.charge_to(client_.relay_account());
  }

  Task<> run(ListenerKind listener_kind, SocketAddress peer);

 private:
  // Apart from `run`, so that a connection does not hold their frames once it has a target.
  Task<std::optional<ConnectionTarget>> find_target(ListenerKind listener_kind,
                                                    const SocketAddress& peer);
  Task<std::optional<DetectedProtocol>> negotiate(ConnectionTarget& target);
  Task<std::optional<DetectedProtocol>> sniff_protocol(const ConnectionTarget& target);
  Task<bool> end_tls(ConnectionTarget& target);
  Task<DetectedProtocol> await_protocol(Deadline deadline);
  Task<bool> turns_out_a_tunnel(Tunnel& ahead);
  Task<> serve_streams(const ConnectionTarget& target);
  Task<> tunnel(const ConnectionTarget& target);
  Task<Result<ClientHello>> await_hello(Deadline deadline);
  ConnectionTarget target_of(const SocketAddress& original, const SocketAddress& local);
  std::string host_at(const IpAddress& dialled);
  RequestHandler handler_for(const ConnectionTarget& target);
  void record_unused(const ConnectionTarget& target, std::optional<Refusal> failure = {});

  Worker& worker_;
  const Limits& limits_;
  Client client_;
  Stream stream_;
};

Task<> Connection::run(ListenerKind listener_kind, SocketAddress peer) {
  auto target = co_await find_target(listener_kind, peer);
  std::optional<DetectedProtocol> protocol;
  if (target) protocol = co_await negotiate(*target);
  if (protocol == DetectedProtocol::http1) {
    co_await serve_http1(stream_, limits_, worker_.drain, handler_for(*target));
  } else if (protocol == DetectedProtocol::http2) {
    co_await serve_streams(*target);
  } else if (protocol && !stream_.input().empty()) {
    co_await tunnel(*target);
  } else if (protocol) {
    record_unused(*target);
  }
  co_await lingering_close(stream_, limits_);
}

// Nothing if the client of the explicit listener has sent its requests with no CONNECT.
Task<std::optional<ConnectionTarget>> Connection::find_target(ListenerKind listener_kind,
                                                              const SocketAddress& peer) {
  const SocketAddress local = local_address(stream_.descriptor());
  const bool is_transparent = listener_kind == ListenerKind::transparent;
  const SocketAddress original =
      is_transparent ? original_destination(stream_.descriptor(), peer.ip).value_or(local) : local;
  co_await client_.identify({peer, local, original, stream_.descriptor()});
  while (worker_.server.audit_log.pace_of(peer.ip) == RefusalPace::slow_connections &&
         !worker_.drain.has_begun)
    co_await wait_until(Clock::now() + tick);
  if (is_transparent) co_return target_of(original, local);
  const ConnectionTarget from_each_url;
  auto authority =
      co_await serve_http1(stream_, limits_, worker_.drain, handler_for(from_each_url), true);
  if (!authority) co_return std::nullopt;
  // Clients hide a refused CONNECT and retry it, so a refusal waits for the request inside.
  co_return ConnectionTarget::to(std::move(*authority));
}

// What the client speaks, inside TLS if it has begun that. Nothing if the connection is over.
Task<std::optional<DetectedProtocol>> Connection::negotiate(ConnectionTarget& target) {
  const auto protocol = co_await sniff_protocol(target);
  if (protocol != DetectedProtocol::tls) co_return protocol;
  if (!co_await end_tls(target)) co_return std::nullopt;
  // RFC 9113, section 3.4: after ALPN has chosen h2, any other preface is a connection error.
  if (negotiated_http2(*stream_.tls())) co_return DetectedProtocol::http2;
  co_return co_await sniff_protocol(target);
}

Task<> Connection::serve_streams(const ConnectionTarget& target) {
  record_unused(target, co_await serve_http2(stream_, limits_, worker_.drain, handler_for(target),
                                             client_.relay_account()));
}

// The client's protocol. Nothing if that did not matter, and its bytes have been relayed unread.
Task<std::optional<DetectedProtocol>> Connection::sniff_protocol(const ConnectionTarget& target) {
  const auto admission = client_.admission_for(target);
  bool is_tunnel = is_relayed_unread(target, admission);
  if (!is_tunnel && admission->denial && asks_about_silence(target, admission)) {
    co_await await_protocol(Clock::now() + denied_sniff_timeout);
    is_tunnel = stream_.fill() == Stream::Read::none_yet && stream_.input().empty() &&
                !worker_.drain.has_begun;
  }
  if (is_tunnel) {
    co_await tunnel(target);
    co_return std::nullopt;
  }
  // Most clients speak at once, and then it does not matter whether a tunnel would be allowed.
  const Duration timeout = target.secure ? limits_.client_idle_timeout : limits_.handshake_timeout;
  const Deadline start = Clock::now();
  const DetectedProtocol protocol =
      co_await await_protocol(start + std::min<Duration>(sniff_timeout, timeout));
  if (protocol != DetectedProtocol::undecided) co_return protocol;
  const bool takes_any_bytes = !target.refusal && admission->admission &&
                               admission->admission->takes_any_bytes() &&
                               authorize_tunnel(admission).decision() != Decision::deny;
  if (!takes_any_bytes) co_return co_await await_protocol(start + timeout);
  if (!stream_.input().empty()) co_return protocol;
  if (stream_.fill() == Stream::Read::none_yet) {
    const auto ahead = std::make_unique<Tunnel>(client_, target, stream_);
    const Deadline deadline = Clock::now() + limits_.client_idle_timeout;
    if ((co_await finish_by(deadline, turns_out_a_tunnel(*ahead))).value_or(false)) {
      co_await ahead->run();
      co_return std::nullopt;
    }
  }
  co_return co_await await_protocol(Clock::now() + sniff_timeout);
}

Task<> Connection::tunnel(const ConnectionTarget& target) {
  Tunnel one(client_, target, stream_);
  co_await one.run();
}

// False if the connection is over: it has failed, or been relayed unread.
Task<bool> Connection::end_tls(ConnectionTarget& target) {
  const Deadline deadline = Clock::now() + limits_.handshake_timeout;
  const auto hello = co_await await_hello(deadline);
  if (hello) target = target.named(hello->server_name, worker_.server.settings);
  if (!hello && !target.refusal) target.refusal = hello.error();
  if (is_relayed_unread(target, client_.admission_for(target))) {
    co_await tunnel(target);
    co_return false;
  }

  // Even a refused client gets the certificate that it expects, so that it can read why.
  const bool has_name = hello && !hello->server_name.empty();
  const std::string name =
      has_name ? hello->server_name : client_.admission_for(target)->destination.authority.host;
  if (!worker_.leaves->has(name) && !worker_.server.new_certificates.take(client_.source)) {
    target.refusal = {Reason::overloaded,
                      "this source has needed too many new certificates in the last minute "
                      "(limits.max_certificates_per_source)"};
    record_unused(target);
    co_return false;
  }
  auto session = worker_.issuer->tls().new_session(worker_.leaves->leaf_for(name, wall_time()),
                                                   alpn_for(client_.caller()));
  const ConnectionTarget as_tunnel = target;
  target.secure = true;
  const auto is_secure = co_await finish_by(deadline, stream_.start_tls(std::move(session)));
  if (is_secure.value_or(false)) co_return true;
  // A client of an endpoint that is never read has no reason to trust postern's CA.
  if (const auto admission = client_.admission_for(as_tunnel);
      is_never_read(*admission) && prospect_of(as_tunnel, admission) == Prospect::question) {
    Tunnel(client_, as_tunnel, stream_).refuse_with_question();
    co_return false;
  }
  const auto why =
      is_secure ? handshake_error(*stream_.tls()) : "it took too long (limits.handshake_timeout)";
  record_unused(
      target,
      Refusal{Reason::client_tls,
              fmt::format("TLS with the client failed, as when it does not trust postern's CA: {}",
                          why)});
  co_return false;
}

Task<DetectedProtocol> Connection::await_protocol(Deadline deadline) {
  while (detect_protocol(stream_.input()) == DetectedProtocol::undecided) {
    const auto read = stream_.fill();
    if (read == Stream::Read::more) continue;
    if (read != Stream::Read::none_yet || worker_.drain.has_begun) break;
    if (!co_await wait_until(deadline, &stream_.readable(), &worker_.drain.begun)) break;
  }
  co_return detect_protocol(stream_.input());
}

// Whether `ahead` is what the client gets: the origin speaks first, or the client's bytes are
// neither TLS nor HTTP. A second tunnel would be put to authorizers again, and spend quotas and
// grants again.
Task<bool> Connection::turns_out_a_tunnel(Tunnel& ahead) {
  Signal dialled;
  auto dialling = ahead.dial_ahead();
  dialling.start(dialled);
  Stream* origin = nullptr;
  while (stream_.fill() == Stream::Read::none_yet && stream_.input().empty() &&
         !worker_.drain.has_begun) {
    if (dialling.done()) origin = std::exchange(dialling, {}).result();
    const auto read = origin != nullptr ? origin->fill() : Stream::Read::none_yet;
    if (origin != nullptr && !origin->input().empty()) co_return true;
    if (read != Stream::Read::none_yet) origin = nullptr;
    co_await wait_until(never, &stream_.readable(),
                        origin != nullptr ? &origin->readable() : &dialled, &worker_.drain.begun);
  }
  if (stream_.input().empty()) co_return false;
  const DetectedProtocol protocol = co_await await_protocol(Clock::now() + sniff_timeout);
  if (protocol != DetectedProtocol::other && protocol != DetectedProtocol::undecided)
    co_return false;
  if (!dialling) co_return origin != nullptr || ahead.is_denied();
  while (!dialling.done()) co_await wait_until(never, &dialled);
  dialling.result();
  co_return true;
}

Task<Result<ClientHello>> Connection::await_hello(Deadline deadline) {
  while (true) {
    auto hello = ClientHello::parse(stream_.input());
    if (!hello) co_return hello.error();
    if (*hello) co_return std::move(**hello);
    if (co_await stream_.fill_by(deadline) != Stream::Read::more)
      co_return malformed("the TLS ClientHello is incomplete");
  }
}

// The name that the DNS server gave this address to, or else the address itself.
std::string Connection::host_at(const IpAddress& dialled) {
  const auto& dns = worker_.server.dns;
  auto name =
      dns ? dns->map().name_of(dialled, {client_.source, client_.workload().name}) : std::nullopt;
  return name ? std::move(*name) : dialled.text();
}

ConnectionTarget Connection::target_of(const SocketAddress& original, const SocketAddress& local) {
  ConnectionTarget target = ConnectionTarget::to({host_at(original.ip), original.port});
  if (original == local || worker_.server.upstream.is_own_listener(original)) {
    target.refusal = {Reason::address_not_allowed,
                      fmt::format("{} is postern itself", original.text())};
  }
  return target;
}

RequestHandler Connection::handler_for(const ConnectionTarget& target) {
  return [this, &target](Downstream& downstream, Request& request, std::optional<Refusal> refusal) {
    return exchange(client_, target, downstream, request, std::move(refusal));
  };
}

// A connection that carried no request leaves a record if it was refused, or has failed.
void Connection::record_unused(const ConnectionTarget& target, std::optional<Refusal> failure) {
  if (client_.has_records()) return;
  const auto admission = client_.admission_for(target);
  StreamInfo info;
  info.protocol = "tcp";
  const Decider decider(FlowKind::connection, admission.get(), info);
  decider.allow();
  if (target.refusal) {
    decider.refuse(*target.refusal);
  } else if (!decider.admit()) {
    if (!failure) return;
    decider.refuse(*failure);
  }
  client_.record(client_.new_record(info, admission.get()));
}

}  // namespace

Task<> serve_connection(Worker& worker, Accepted accepted) {
  Connection connection(worker, accepted);
  co_await connection.run(accepted.listener_kind, accepted.peer);
}

}  // namespace postern
