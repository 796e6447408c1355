// From a destination to a connection: resolve, check every address, connect, verify.
#pragma once

#include <unordered_map>

#include "certs/tls.hpp"
#include "filters/services.hpp"
#include "proxy/net/stream.hpp"
#include "proxy/upstream/resolver.hpp"

namespace postern {

// What the diallers of all workers share.
struct UpstreamContext {
  explicit UpstreamContext(const Settings& settings)
      : tls(settings.upstream.ca), resolver(settings.upstream.resolvers, settings.limits) {}

  // Whether a connection to this address would come back to postern.
  bool is_own_listener(const SocketAddress& address) const;

  TlsClient tls;
  Resolver resolver;
  std::vector<SocketAddress> listeners;  // Set before any worker starts.
};

struct DialOptions {
  IpAddress source;             // Whose share of lookups it uses.
  bool stops_at_proxy = false;  // An upstream proxy is not asked for a tunnel.
  // HTTP/2 is offered to a far origin only if it does not take HTTP/1.1.
  bool prefers_http1_if_far = false;
};

// One for each thread that dials.
class Dialler {
 public:
  Dialler(const Settings& settings, UpstreamContext& upstream)
      : settings_(settings), context_(upstream) {}

  // Null for a destination that is dialled directly.
  const UpstreamProxy* proxy_for(const Destination& destination) const;
  Task<Result<std::unique_ptr<Stream>>> dial(Destination destination, Alpn offer,
                                             DialOptions options = {});

 private:
  struct Cached {
    Result<Answer> answer;
    Deadline expiry;
    // A lookup that timed out may never have left its source's queue.
    std::optional<IpAddress> only_for;
  };

  Task<Result<std::vector<SocketAddress>>> resolve(Authority place, IpAddress source,
                                                   bool may_be_short = true);
  void make_room_in_cache();
  std::optional<Refusal> check(const Destination& destination,
                               const std::vector<SocketAddress>& addresses) const;
  Task<Result<std::unique_ptr<Stream>>> connect_to_proxy(const UpstreamProxy& proxy,
                                                         IpAddress source);
  Task<Result<std::unique_ptr<Stream>>> connect_through_proxy(const UpstreamProxy& proxy,
                                                              Authority place, IpAddress source);
  Task<Result<std::unique_ptr<Stream>>> secure(Task<Result<std::unique_ptr<Stream>>> connecting,
                                               const Destination& destination, Alpn offer,
                                               bool& narrows_offer);

  const Settings& settings_;
  UpstreamContext& context_;
  std::unordered_map<std::string, Cached> cache_;
};

}  // namespace postern
