#include "proxy/upstream/pool.hpp"

#include "proxy/http1/client.hpp"
#include "proxy/net/socket.hpp"

namespace postern {
namespace {

constexpr std::chrono::milliseconds sweep_interval{500};

// An idle connection on which anything has arrived is closed, or out of step.
bool is_silent(Stream& stream) {
  return stream.fill() == Stream::Read::none_yet && !stream.cannot_write();
}

}  // namespace

Pool::Pool(const Settings& settings, UpstreamContext& upstream, RelayBudget* budget)
    : limits_(settings.limits), budget_(budget), dialler_(settings, upstream) {
  tasks_.spawn(keep_sweeping());
}

std::unique_ptr<Upstream> Pool::over_http1(std::shared_ptr<Origin> origin,
                                           std::unique_ptr<Stream> stream,
                                           const UpstreamProxy* proxy, bool is_reused) {
  return make_http1_upstream(
      std::move(stream), is_reused, proxy, limits_,
      [this, proxy, origin = std::move(origin)](std::unique_ptr<Stream> kept) {
        if (idle_count_ >= limits_.pool_idle_connections || !is_silent(*kept)) return;
        origin->idle.push_back({std::move(kept), proxy, Clock::now() + limits_.pool_idle_timeout});
        ++idle_count_;
      });
}

std::unique_ptr<Upstream> Pool::reuse(const PoolKey& key, ConnectionOptions options) {
  const auto found = origins_.find(key);
  if (found == origins_.end() || options.new_connection) return nullptr;
  Origin& origin = *found->second;
  if (!origin.avoids_http2(options) && (key.destination.secure || options.plain_http2)) {
    for (const auto& client : origin.shared) {
      if (client->has_room()) return client->open();
    }
    // gRPC would fail on a connection that an upgrade had left behind.
    if (!origin.speaks_only_http1) return nullptr;
  }
  while (!origin.idle.empty()) {
    const UpstreamProxy* proxy = origin.idle.back().proxy;
    if (proxy != nullptr && options.http1) break;
    auto stream = std::move(origin.idle.back().stream);
    origin.idle.pop_back();
    --idle_count_;
    if (is_silent(*stream) && (!options.only_one_try || stream->is_quiet()))
      return over_http1(found->second, std::move(stream), proxy, true);
  }
  return nullptr;
}

Task<Result<std::unique_ptr<Upstream>>> Pool::connect(const PoolKey& key,
                                                      ConnectionOptions options) {
  const Destination& destination = key.destination;
  auto& slot = origins_[key];
  if (!slot) slot = std::make_shared<Origin>();
  const auto origin = slot;
  // Requests that arrive together wait for one connection, if they may be able to share it.
  const bool wants_http2 =
      !origin->avoids_http2(options) && (destination.secure || options.plain_http2);
  while (wants_http2 && !origin->speaks_only_http1 && origin->is_dialling) {
    co_await origin->dialled;
    if (auto shared = reuse(key, options)) co_return std::move(shared);
    // Those that found it full wait for the next. After a failure, taking turns only adds delay.
    if (origin->has_failed || options.new_connection) break;
  }
  const bool may_share = wants_http2 && !origin->speaks_only_http1;
  origin->is_dialling |= may_share;
  const auto announce = [](Origin* dialling) {
    dialling->is_dialling = false;
    dialling->dialled.notify();
  };
  const std::unique_ptr<Origin, decltype(announce)> even_if_cancelled(may_share ? origin.get()
                                                                                : nullptr);

  // Proxies commonly allow CONNECT only to port 443, and want plain HTTP as absolute URLs.
  const bool needs_tunnel = destination.secure || options.http1 || may_share;
  const UpstreamProxy* proxy = needs_tunnel ? nullptr : dialler_.proxy_for(destination);
  auto stream = co_await dialler_.dial(
      destination, options.http1 ? Alpn::http1 : Alpn::http1_and_http2,
      {.source = key.source,
       .stops_at_proxy = proxy != nullptr,
       .prefers_http1_if_far = options.bulk_upload && !origin->speaks_only_http2});
  origin->has_failed = !stream;
  if (!stream) co_return stream.error();
  const bool is_http2 = destination.secure ? negotiated_http2(*(*stream)->tls()) : may_share;
  if (destination.secure) {
    origin->is_far = is_far((*stream)->descriptor());
    if (origin->avoids_http2(options)) {
      origin->speaks_only_http2 = is_http2;
    } else {
      origin->speaks_only_http1 = !is_http2;
    }
  }
  const RelayAccount account{budget_, key.source};
  if (!is_http2) {
    (*stream)->charge_to(account);
    co_return over_http1(origin, std::move(*stream), proxy, false);
  }
  const auto client = std::make_shared<Http2Client>(std::move(*stream), limits_, account);
  // Without TLS nothing was negotiated, and an HTTP/1 origin must not be sent frames to misread.
  const PeerPreface peer_preface =
      destination.secure ? PeerPreface::http2 : co_await client->exchange_prefaces();
  origin->has_failed = peer_preface == PeerPreface::none;
  origin->speaks_only_http1 = peer_preface == PeerPreface::other;
  if (origin->has_failed)
    co_return Refusal{Reason::upstream_protocol, "the origin did not answer in HTTP/2"};
  if (origin->speaks_only_http1) co_return co_await connect(key, options);
  origin->shared.push_back(client);
  tasks_.spawn(run_http2(origin, client));
  co_return client->open();
}

void Pool::release(const PoolKey& key) {
  if (const auto found = origins_.find(key); found != origins_.end())
    idle_count_ -= std::exchange(found->second->idle, {}).size();
}

Task<> Pool::run_http2(std::shared_ptr<Origin> origin, std::shared_ptr<Http2Client> client) {
  co_await client->run();
  std::erase(origin->shared, client);
}

Task<> Pool::keep_sweeping() {
  while (true) {
    co_await wait_until(Clock::now() + sweep_interval);
    const auto is_spent = [now = Clock::now()](const Idle& idle) {
      return idle.expiry <= now || !is_silent(*idle.stream);
    };
    for (const auto& [key, origin] : origins_) idle_count_ -= std::erase_if(origin->idle, is_spent);
    // A shared connection is never handed back, so it is counted only here.
    std::size_t idle = idle_count_;
    for (const auto& [key, origin] : origins_) {
      for (const auto& client : origin->shared) {
        if (client->is_idle() && ++idle > limits_.pool_idle_connections) client->retire();
      }
    }
    std::erase_if(origins_, [](const auto& entry) {
      return entry.second.use_count() == 1 && entry.second->idle.empty();
    });
  }
}

}  // namespace postern
