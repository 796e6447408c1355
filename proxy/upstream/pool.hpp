// One thread's connections to origins.
#pragma once

#include <map>

#include "proxy/http2/client.hpp"
#include "proxy/net/task_group.hpp"
#include "proxy/upstream/dialler.hpp"

namespace postern {

// Requests with equal keys may share a connection. Two addresses never do: an origin may keep state
// for a connection, and may close it for what one request did.
struct PoolKey {
  // postern's own requests have no source.
  PoolKey(Destination to, IpAddress from = {}, std::uint64_t only_for = 0)
      : destination(std::move(to)), source(from), owner(only_for) {}

  Destination destination;
  IpAddress source;
  std::uint64_t owner;  // The one client connection that it serves, or 0. See Client::pool_key().

  auto operator<=>(const PoolKey&) const = default;
};

struct ConnectionOptions {
  bool http1 = false;        // For an upgrade, or because the origin requires it.
  bool plain_http2 = false;  // Without TLS nothing is negotiated, so the client's choice is tried.
  bool new_connection = false;
  bool only_one_try = false;  // So an idle connection is checked first.
  // From an HTTP/1 client. A far origin gets it in HTTP/1 too, where no stream window of the
  // origin's can make it slower than it would be without postern.
  bool bulk_upload = false;
};

class Pool {
 public:
  Pool(const Settings& settings, UpstreamContext& upstream, RelayBudget* budget = nullptr);

  // A connection that is open already, or null. Send the head before waiting for anything.
  std::unique_ptr<Upstream> reuse(const PoolKey& key, ConnectionOptions options);
  Task<Result<std::unique_ptr<Upstream>>> connect(const PoolKey& key, ConnectionOptions options);
  // Closes the idle connections of an owner that has gone.
  void release(const PoolKey& key);
  Dialler& dialler() { return dialler_; }

 private:
  struct Idle {
    std::unique_ptr<Stream> stream;
    const UpstreamProxy* proxy;  // If the stream ends there, and is no tunnel.
    Deadline expiry;
  };
  struct Origin {
    std::vector<Idle> idle;  // The most recently used last.
    std::vector<std::shared_ptr<Http2Client>> shared;
    bool speaks_only_http1 = false;
    bool is_far = false;
    bool speaks_only_http2 = false;
    bool is_dialling = false;
    bool has_failed = false;  // The last dial.
    Signal dialled;

    bool avoids_http2(ConnectionOptions options) const {
      return options.http1 || (options.bulk_upload && is_far && !speaks_only_http2);
    }
  };

  std::unique_ptr<Upstream> over_http1(std::shared_ptr<Origin> origin,
                                       std::unique_ptr<Stream> stream, const UpstreamProxy* proxy,
                                       bool is_reused);
  static Task<> run_http2(std::shared_ptr<Origin> origin, std::shared_ptr<Http2Client> client);
  Task<> keep_sweeping();

  const Limits& limits_;
  RelayBudget* budget_;
  Dialler dialler_;
  std::map<PoolKey, std::shared_ptr<Origin>> origins_;
  std::size_t idle_count_ = 0;
  TaskGroup tasks_;
};

}  // namespace postern
