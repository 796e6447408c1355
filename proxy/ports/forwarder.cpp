#include "proxy/ports/forwarder.hpp"

#include <algorithm>
#include <future>
#include <map>
#include <random>

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "config/sandbox.hpp"
#include "proxy/net/console_port.hpp"
#include "proxy/net/loop_thread.hpp"
#include "proxy/net/socket.hpp"
#include "proxy/net/stream.hpp"
#include "proxy/ports/record.hpp"
#include "proxy/ports/taint_gate.hpp"
#include "proxy/telemetry/audit_log.hpp"
#include "sandbox/native/loopback.hpp"

namespace postern {
namespace {

using enum ForwardedPort::Direction;
using Sockets = std::vector<Descriptor>;

constexpr std::chrono::milliseconds back_off{100};
constexpr std::chrono::milliseconds idle_check_interval{250};
constexpr std::chrono::seconds drain_timeout{2};
// A server on "localhost" may have either.
constexpr std::array families{AF_INET, AF_INET6};

NativeAddress loopback(int family, std::uint16_t port) {
  const auto ip = IpAddress::parse(family == AF_INET ? "127.0.0.1" : "::1");
  return NativeAddress::of({ip.value_or(IpAddress{}), port});
}

void turn_on(const Descriptor& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof on);
}

std::set<ForwardedPort> ports_of(const Settings& settings) {
  std::set<ForwardedPort> ports;
  for (const auto port : sandbox_settings(settings).publish) ports.insert({into_sandbox, port});
  for (const auto port : sandbox_settings(settings).host_ports) ports.insert({to_host, port});
  return ports;
}

// One direction, with backpressure. False if it has ended by an error.
Task<bool> pump(Stream& from, Stream& to, std::uint64_t& bytes, const WorkloadState& workload,
                PortRecord& record) {
  while (!to.cannot_write()) {
    if (to.is_congested()) {
      co_await to.drained();
      continue;
    }
    const auto read = co_await from.fill_by(never);
    if (auto refusal = co_await check_port(workload, record.port.number)) {
      record.refusal = std::move(refusal);
      co_return false;
    }
    to.write(from.input());
    bytes += from.input().size();
    from.consume(from.input().size());
    if (read == Stream::Read::more) continue;
    if (read == Stream::Read::closed) to.finish();
    while (!to.is_flushed() && !to.cannot_write()) co_await to.drained();
    co_return read == Stream::Read::closed;
  }
  // The receiver may have answered before it closed, and the other direction will tell.
  co_return true;
}

// A connection that is cancelled is recorded too.
struct RecordedAtEnd : PortRecord {
  AuditLog& log;
  ~RecordedAtEnd() { log.write(audit_line(*this)); }
};

}  // namespace

class PortForwarder::State {
 public:
  State(MakeSocket in_sandbox, AuditLog& audit_log, const Limits& limits,
        const WorkloadState& workload)
      : in_sandbox_(std::move(in_sandbox)),
        audit_log_(audit_log),
        workload_(workload),
        max_connections_(limits.max_connections_per_source) {}
  ~State() {
    if (!thread_) return;
    std::promise<void> drained;
    const auto done = drained.get_future();
    thread_->spawn([&] { return drain(drained); });
    done.wait();
  }

  std::function<void()> prepare(const Snapshot& snapshot) {
    const auto wanted = ports_of(snapshot.settings);
    const auto added = std::make_shared<std::map<ForwardedPort, Sockets>>();
    for (const auto& port : wanted) {
      if (!served_.contains(port)) (*added)[port] = listen_for(port);
    }
    if (!thread_ && wanted.empty()) return [] {};
    if (!thread_) thread_.emplace();
    return [this, wanted, added, version = snapshot.policy_version] {
      on_thread([&] {
        policy_version_ = version;
        commit(wanted, *added);
      });
    };
  }

  std::set<std::uint16_t> ever_forwarded;

 private:
  struct Served {
    TaskGroup connections;
    TaskGroup listeners;
  };

  void on_thread(const std::function<void()>& action) {
    const auto task = std::make_shared<std::packaged_task<void()>>(action);
    const auto done = task->get_future();
    thread_->post([task] { (*task)(); });
    done.wait();
  }

  // What the command sent just before its end should still arrive.
  Task<> drain(std::promise<void>& drained) {
    const Deadline deadline = Clock::now() + drain_timeout;
    co_await next_turn();
    for (auto& [port, served] : served_) {
      served.listeners.cancel_all();
      while (!served.connections.empty() &&
             co_await wait_until(deadline, &served.connections.one_ended())) {
      }
    }
    served_.clear();
    std::promise<void>(std::move(drained)).set_value();
  }

  Descriptor new_socket(bool is_inside, int family) const {
    Descriptor made =
        is_inside ? in_sandbox_(family)
                  : Descriptor(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (made) turn_on(made, IPPROTO_TCP, TCP_NODELAY);
    return made;
  }

  Sockets listen_for(const ForwardedPort& port) const {
    const auto failure = [&](std::string_view why) {
      return std::runtime_error(
          fmt::format("{}: cannot listen on the {}'s localhost:{}: {}", port.key(),
                      port.direction == to_host ? "sandbox" : "host", port.number, why));
    };
    if (confine::is_proxy_port(port.number)) throw failure("postern uses that port in the sandbox");
    Sockets listeners;
    for (const int family : families) {
      Descriptor socket = new_socket(port.direction == to_host, family);
      if (!socket && family == AF_INET) throw failure("no socket can be made");
      if (!socket) continue;
      turn_on(socket, SOL_SOCKET, SO_REUSEADDR);
      auto address = loopback(family, port.number);
      if (bind(socket.get(), address.get(), address.size) == 0 &&
          listen(socket.get(), SOMAXCONN) == 0) {
        listeners.push_back(std::move(socket));
      } else if (family == AF_INET || errno != EADDRNOTAVAIL) {
        throw failure(error_text());
      }
    }
    return listeners;
  }

  void commit(const std::set<ForwardedPort>& wanted, std::map<ForwardedPort, Sockets>& added) {
    std::erase_if(served_, [&](const auto& one) { return !wanted.contains(one.first); });
    for (auto& [port, sockets] : added) {
      Served& served = served_[port];
      ever_forwarded.insert(port.number);
      for (auto& socket : sockets)
        served.listeners.spawn(accept(AsyncFd(std::move(socket)), port, served.connections));
    }
  }

  Task<> accept(AsyncFd listener, ForwardedPort port, TaskGroup& connections) {
    while (true) {
      while (connections.size() >= max_connections_) co_await connections.one_ended();
      NativeAddress peer;
      Descriptor client(
          accept4(listener.get(), peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (client) {
        if (!audit_log_.blocks_traffic())
          connections.spawn(relay(std::move(client), port, from_native(*peer.get()).ip));
        co_await next_turn();
      } else if (errno == EAGAIN) {
        listener.read_would_block();
        co_await listener.readable();
      } else {
        co_await wait_until(Clock::now() + back_off);
      }
    }
  }

  Task<std::optional<AsyncFd>> connect(ForwardedPort port) const {
    for (const int family : families) {
      Descriptor made = new_socket(port.direction == into_sandbox, family);
      auto address = loopback(family, port.number);
      if (!made ||
          (::connect(made.get(), address.get(), address.size) != 0 && errno != EINPROGRESS))
        continue;
      AsyncFd socket(std::move(made));
      socket.write_would_block();
      while (!socket.may_write()) co_await socket.writable();
      if (take_socket_error(socket.get()) == 0) co_return std::move(socket);
    }
    co_return std::nullopt;
  }

  Task<> relay(Descriptor accepted, ForwardedPort port, IpAddress source) {
    RecordedAtEnd record{{port, ids_(), source, policy_version_}, audit_log_};
    Stream client{AsyncFd(std::move(accepted))};
    record.refusal = co_await check_port(workload_, port.number);
    if (record.refusal) co_return client.abort();
    auto connected = co_await connect(port);
    if (!connected) {
      record.message = fmt::format("nothing listens on that port {}",
                                   port.direction == to_host ? "on the host" : "in the sandbox");
      co_return client.abort();
    }
    if (port.direction == to_host && is_console_port(port.number)) {
      record.refusal = Refusal{Reason::address_not_allowed, std::string(console_port_refusal)};
      co_return client.abort();
    }
    Stream server(std::move(*connected));
    record.is_open = true;
    audit_log_.write(audit_line(record));
    record.is_open = false;
    record.message = "the port was closed";
    Stream& inside = port.direction == to_host ? client : server;
    Stream& outside = port.direction == to_host ? server : client;
    std::array directions{pump(inside, outside, record.sent, workload_, record),
                          pump(outside, inside, record.received, workload_, record)};
    Signal ended;
    for (auto& direction : directions) direction.start(ended);
    const auto has_failed = [](Task<bool>& one) { return one.done() && !one.result(); };
    while (!record.refusal && std::ranges::none_of(directions, has_failed) &&
           !std::ranges::all_of(directions, &Task<bool>::done)) {
      if (co_await wait_until(Clock::now() + idle_check_interval, &ended)) continue;
      if (auto refusal = why_port_is_closed(workload_, port.number))
        record.refusal = std::move(refusal);
    }
    record.message.clear();
    if (!record.refusal && std::ranges::none_of(directions, has_failed)) co_return;
    record.message = "the connection was reset";
    client.abort();
    server.abort();
  }

  MakeSocket in_sandbox_;
  AuditLog& audit_log_;
  const WorkloadState& workload_;
  std::size_t max_connections_;  // Of each port.
  std::string policy_version_;
  std::mt19937_64 ids_{std::random_device()()};
  std::map<ForwardedPort, Served> served_;  // It changes only while the caller waits.
  std::optional<LoopThread> thread_;        // Most sandboxes never need it.
};

PortForwarder::PortForwarder(MakeSocket in_sandbox, AuditLog& audit_log, const Limits& limits,
                             const WorkloadState& workload)
    : state_(std::make_unique<State>(std::move(in_sandbox), audit_log, limits, workload)) {}

PortForwarder::~PortForwarder() = default;

std::function<void()> PortForwarder::prepare(const Snapshot& snapshot) {
  return state_->prepare(snapshot);
}

std::set<std::uint16_t> PortForwarder::ports() const { return state_->ever_forwarded; }

}  // namespace postern
