#include "proxy/upstream/dialler.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "proxy/http1/wire.hpp"
#include "proxy/net/socket.hpp"

namespace postern {
namespace {

using Connected = Result<std::unique_ptr<Stream>>;

// RFC 8305, section 8.
constexpr std::chrono::milliseconds connection_attempt_delay{250};
constexpr std::size_t max_addresses_tried = 16;
// RFC 9520, section 3.2: a client that retries in a loop must not flood the resolver.
constexpr std::chrono::seconds failure_lifetime{2};

// RFC 8305, section 4, but with IPv4 first: many container networks have no IPv6 route.
std::vector<SocketAddress> alternate_families(const std::vector<SocketAddress>& addresses) {
  std::array<std::size_t, 2> ranks{0, 1};
  std::map<std::size_t, SocketAddress> ranked;
  for (const auto& address : addresses) {
    std::size_t& rank = ranks[address.ip.is_v4() ? 0 : 1];
    ranked[std::exchange(rank, rank + 2)] = address;
  }
  std::vector<SocketAddress> order;
  for (const auto& [rank, address] : ranked) {
    if (order.size() < max_addresses_tried) order.push_back(address);
  }
  return order;
}

// The next address is tried as soon as one fails, or has had its head start.
Task<Connected> connect_to_any(std::vector<SocketAddress> addresses, Authority place) {
  addresses = alternate_families(addresses);
  Signal finished;
  std::vector<Task<Result<AsyncFd, std::string>>> attempts;
  std::string error;
  for (std::size_t failed = 0; failed < addresses.size();) {
    if (attempts.size() < addresses.size())
      attempts.emplace_back(connect_to(addresses[attempts.size()])).start(finished);
    if (!attempts.back().done()) {
      co_await wait_until(
          attempts.size() < addresses.size() ? Clock::now() + connection_attempt_delay : never,
          &finished);
    }
    for (auto& attempt : attempts) {
      if (!attempt.done()) continue;
      auto socket = std::exchange(attempt, {}).result();
      if (socket) co_return std::make_unique<Stream>(std::move(*socket));
      if (failed++ == 0) error = socket.error();
    }
  }
  co_return Refusal{Reason::upstream_connect,
                    fmt::format("cannot connect to {}: {}", place.text(), error)};
}

// An upstream proxy would take these to mean its own.
bool means_this_machine(const std::string& host) {
  const auto literal = IpAddress::parse(host);
  return literal ? classify(*literal) == AddressClass::forbidden
                 : host == "localhost" || is_host_alias(host);
}

Refusal blame_proxy(const Refusal& failure) {
  return {Reason::upstream_proxy, "the upstream proxy failed: " + failure.message};
}

}  // namespace

bool UpstreamContext::is_own_listener(const SocketAddress& address) const {
  return std::any_of(listeners.begin(), listeners.end(), [&](const SocketAddress& listener) {
    if (listener.port != address.port || listener.ip.is_v4() != address.ip.is_v4()) return false;
    return listener.ip == address.ip || address.ip.is_unspecified() ||
           (listener.ip.is_unspecified() && is_own_address(address.ip));
  });
}

// Failures go first, so that a flood of them costs no other source its addresses. Starting afresh
// is cheap, and lets no flood of names keep the useful ones out.
void Dialler::make_room_in_cache() {
  std::erase_if(cache_, [](const auto& entry) { return !entry.second.answer; });
  if (cache_.size() > settings_.limits.dns_cache_entries / 2) cache_.clear();
}

Task<Result<std::vector<SocketAddress>>> Dialler::resolve(Authority place, IpAddress source,
                                                          bool may_be_short) {
  if (const auto literal = IpAddress::parse(place.host))
    co_return std::vector<SocketAddress>{{*literal, place.port}};
  const std::string name = may_be_short ? place.host : place.host + ".";
  auto known = cache_.find(name);
  if (known == cache_.end() || known->second.expiry <= Clock::now() ||
      known->second.only_for.value_or(source) != source) {
    auto answer = co_await finish_by(Clock::now() + settings_.limits.dns_timeout,
                                     context_.resolver.resolve(name, source));
    const auto only_for = answer ? std::nullopt : std::optional(source);
    if (!answer) {
      answer = Refusal{Reason::upstream_dns,
                       fmt::format("cannot resolve {} in time (limits.dns_timeout)", place.host)};
    }
    if (cache_.size() >= settings_.limits.dns_cache_entries && !cache_.contains(name))
      make_room_in_cache();
    const Deadline expiry = Clock::now() + (*answer ? (*answer)->lifetime : failure_lifetime);
    known = cache_.insert_or_assign(name, Cached{std::move(*answer), expiry, only_for}).first;
  }
  const Result<Answer>& answer = known->second.answer;
  if (!answer) co_return answer.error();
  std::vector<SocketAddress> addresses;
  for (const auto& ip : answer->addresses) addresses.push_back({ip, place.port});
  co_return addresses;
}

std::optional<Refusal> Dialler::check(const Destination& destination,
                                      const std::vector<SocketAddress>& addresses) const {
  for (const auto& address : addresses) {
    if (context_.is_own_listener(address)) {
      return Refusal{Reason::address_not_allowed,
                     fmt::format("{} leads to postern itself", destination.authority.text())};
    }
    for (const AddressRule& rule : destination.further_rules) {
      if (auto refusal = rule.check(destination.authority, address.ip)) return refusal;
    }
    if (!destination.addresses) continue;
    if (auto refusal = destination.addresses->check(destination.authority, address.ip))
      return refusal;
  }
  return std::nullopt;
}

Task<Connected> Dialler::connect_to_proxy(const UpstreamProxy& proxy, IpAddress source) {
  const auto addresses = co_await resolve(proxy.authority, source);
  if (!addresses) co_return blame_proxy(addresses.error());
  if (const auto loop = check({.authority = proxy.authority}, *addresses))
    co_return blame_proxy(*loop);
  auto stream = co_await connect_to_any(*addresses, proxy.authority);
  if (!stream) co_return blame_proxy(stream.error());
  co_return std::move(stream);
}

Task<Connected> Dialler::connect_through_proxy(const UpstreamProxy& proxy, Authority place,
                                               IpAddress source) {
  auto stream = co_await connect_to_proxy(proxy, source);
  if (!stream) co_return std::move(stream);

  Request request{{}, "CONNECT", place.text(), place.text()};
  if (!proxy.authorization.empty()) request.headers.add("Proxy-Authorization", proxy.authorization);
  (*stream)->write(write_request_head(request, Framing::none));
  Response response;
  Headers trailers;
  Http1Parser parser(response, trailers, settings_.limits, true);
  Http1Wire wire(**stream, Peer::origin);
  Result<bool> complete = false;
  while ((complete = wire.read_head(parser)) && !*complete) co_await (*stream)->readable();
  if (!complete) co_return blame_proxy(complete.error());
  if (response.status / 100 == 2) co_return std::move(stream);
  co_return Refusal{Reason::upstream_proxy, fmt::format("the upstream proxy answered {} for {}",
                                                        response.status, place.text())};
}

// `narrows_offer` stays true only if HTTP/2 was left out of it.
Task<Connected> Dialler::secure(Task<Connected> connecting, const Destination& destination,
                                Alpn offer, bool& narrows_offer) {
  auto stream = co_await connecting;
  narrows_offer = narrows_offer && stream && is_far((*stream)->descriptor());
  if (narrows_offer) offer = Alpn::http1;
  const std::string& host = destination.authority.host;
  if (!stream || !destination.secure ||
      co_await (*stream)->start_tls(context_.tls.new_session(host, offer))) {
    co_return std::move(stream);
  }
  co_return Refusal{Reason::upstream_tls, fmt::format("TLS with {} failed: {}", host,
                                                      handshake_error(*(*stream)->tls()))};
}

const UpstreamProxy* Dialler::proxy_for(const Destination& destination) const {
  const UpstreamSettings& upstream = settings_.upstream;
  const std::string& host = destination.authority.host;
  const bool is_direct = !upstream.proxy || upstream.hosts.contains(host) ||
                         upstream.no_proxy.matches(host) || means_this_machine(host);
  return is_direct ? nullptr : &*upstream.proxy;
}

Task<Connected> Dialler::dial(Destination destination, Alpn offer, DialOptions options) {
  const UpstreamProxy* proxy = proxy_for(destination);
  Authority place = destination.authority;
  const auto& pins = settings_.upstream.hosts;
  if (const auto pin = pins.find(place.host); pin != pins.end())
    place = {pin->second.host, pin->second.port == 0 ? place.port : pin->second.port};

  // Completed from the search list, a name that only a wildcard admits could leave that wildcard.
  const bool is_written_out = !destination.addresses || destination.addresses->allow_private;
  const auto addresses =
      co_await resolve(place, options.source, is_written_out || !contains(place.host, "."));
  // Behind a proxy, outside names often do not resolve. Then only the proxy sees their addresses.
  const bool must_see_addresses =
      proxy == nullptr || (destination.addresses && !destination.addresses->allowed_ips.empty());
  if (!addresses && must_see_addresses) co_return addresses.error();
  if (auto refusal = addresses ? check(destination, *addresses) : std::nullopt)
    co_return std::move(*refusal);

  auto connecting = proxy == nullptr         ? connect_to_any(*addresses, destination.authority)
                    : options.stops_at_proxy ? connect_to_proxy(*proxy, options.source)
                                             : connect_through_proxy(*proxy, place, options.source);
  bool narrows_offer = std::exchange(options.prefers_http1_if_far, false);
  auto stream =
      co_await finish_by(Clock::now() + settings_.limits.connect_timeout,
                         secure(std::move(connecting), destination, offer, narrows_offer));
  if (stream && !*stream && narrows_offer)
    co_return co_await dial(std::move(destination), offer, options);
  if (stream) co_return std::move(*stream);
  co_return Refusal{Reason::upstream_timeout,
                    fmt::format("connecting to {} took too long (limits.connect_timeout)",
                                destination.authority.text())};
}

}  // namespace postern
