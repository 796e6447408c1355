#include "proxy/server/server.hpp"

#include <csignal>
#include <deque>
#include <future>

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/log.hpp"
#include "proxy/control/beacon.hpp"
#include "proxy/control/commands.hpp"
#include "proxy/control/socket.hpp"
#include "proxy/server/admin.hpp"
#include "proxy/server/connection.hpp"
#include "proxy/server/dns_service.hpp"
#include "proxy/server/worker_thread.hpp"
#include "proxy/state/secret_store.hpp"
#include "proxy/state/workload_states.hpp"

namespace postern {
namespace {

constexpr Metric accepted_connections{
    "postern_connections_total", "Connections from workloads, by whether there was room for them."};
constexpr std::size_t max_admin_connections = 64;

// Gives those that the server is to catch. `postern run` passes them on to its command instead.
std::vector<int> block_signals(bool is_hosted) {
  // Either would end the process for a write that has failed.
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);
  if (is_hosted) return {};
  const std::vector numbers{SIGTERM, SIGINT, SIGHUP};
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int number : numbers) sigaddset(&blocked, number);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  return numbers;
}

bool asks_to_stop(std::optional<int> number) { return number == SIGTERM || number == SIGINT; }

// Returns the new one.
std::size_t raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

void warn_of_large_shares(const Limits& limits, std::size_t descriptors) {
  const std::size_t share = 2 * limits.max_connections_per_source + limits.max_streams_per_source;
  if (share < descriptors) return;
  log_warning(fmt::format(
      "one source may hold {} descriptors, and postern can open only {}. Raise the hard limit on "
      "open files, or lower limits.max_connections_per_source and limits.max_streams_per_source",
      share, descriptors));
}

std::size_t count_workers(const Settings& settings) {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return settings.workers != 0 ? settings.workers : std::max(CPU_COUNT(&cores), 1);
}

}  // namespace

// The first worker shares the calling thread with the listeners.
class Server::State {
 public:
  State(std::shared_ptr<const Snapshot> snapshot, std::optional<SandboxHosting> hosting)
      : hosting_(std::move(hosting)),
        signals_(block_signals(hosting_.has_value())),
        workers_(count_workers(snapshot->settings)),
        context_(std::move(snapshot), hosting_ ? hosting_->network : SandboxNetwork(),
                 [this] { reauthorize_flows(); }) {
    if (!hosting_) context_.upstream.tls.load_system_roots();
  }
  ~State() {
    for (auto& worker : workers_) worker.join();
  }

  void run(Listeners listeners) {
    workers_.front().loop().run(serve(std::move(listeners)));
    reloader_.reset();
    flush_log();
    if (failure_) std::rethrow_exception(failure_);
  }
  void listen_also(Listeners listeners) {
    workers_.front().loop().post([this, added = std::make_shared<Listeners>(std::move(listeners))] {
      added_listeners_.push_back(std::move(*added));
      listeners_added_.notify();
    });
  }
  void stop() {
    workers_.front().loop().post([this] {
      is_stopped_ = true;
      stopped_.notify();
    });
  }
  ServerContext& server() { return context_; }

  PrepareReload prepare_reload;

 private:
  Task<> serve(Listeners listeners);
  Task<> drain(SignalSet& signals, const Task<>& first_worker);
  void apply(const std::shared_ptr<const Snapshot>& snapshot);
  void reauthorize_flows();
  Task<> stop_if_failed(Task<> listening);
  Task<> accept(Acceptor& acceptor, Descriptor listener, ListenerKind kind);
  Task<> accept_control(Acceptor& acceptor);
  void accept_redirected(Listeners& listeners, Acceptor& acceptor, TaskGroup& accepting);
  Task<> accept_added(Acceptor& acceptor);
  void hand_over(ListenerKind listener_kind, Descriptor socket, SocketAddress peer);

  std::optional<SandboxHosting> hosting_;
  std::vector<int> signals_;
  std::deque<WorkerThread> workers_;  // Their loops outlive the service threads that post to them.
  ServerContext context_;
  Counter accepted_ = context_.metrics->counter(accepted_connections, {{"result", "accepted"}});
  Counter rejected_ = context_.metrics->counter(accepted_connections, {{"result", "rejected"}});
  std::shared_ptr<const Snapshot> snapshot_ = context_.first_snapshot;  // On the first loop.
  std::size_t turn_ = 0;
  std::size_t other_workers_ = 0;
  Signal worker_ended_;
  bool is_stopped_ = false;
  Signal stopped_;
  std::vector<Listeners> added_listeners_;
  Signal listeners_added_;
  std::exception_ptr failure_;
  std::optional<Reloader> reloader_;
};

void Server::State::hand_over(ListenerKind listener_kind, Descriptor socket, SocketAddress peer) {
  ResourceLimit::Hold place(context_.connections, peer.ip);
  if (!place.grow(1)) {
    rejected_.add();
    return;
  }
  accepted_.add();
  const auto accepted =
      std::make_shared<Accepted>(std::move(socket), peer, listener_kind, std::move(place));
  workers_[turn_++ % workers_.size()].with_worker([accepted](Worker& worker) {
    const auto serve =
        accepted->listener_kind == ListenerKind::dns ? serve_dns_over_tcp : serve_connection;
    worker.connections.spawn(serve(worker, std::move(*accepted)));
  });
}

// On the reloader's thread.
void Server::State::apply(const std::shared_ptr<const Snapshot>& snapshot) {
  const auto secrets = context_.secrets->stage(*snapshot);
  const auto commit = prepare_reload ? prepare_reload(snapshot) : [] {};

  // Nothing below can fail.
  context_.secrets->commit(secrets);
  commit();
  for (const auto& fault : context_.workloads->follow(*snapshot)) log_error(fault);
  workers_.front().loop().post([this, snapshot] { snapshot_ = snapshot; });
  std::vector<std::future<void>> swaps;
  for (auto& thread : workers_) {
    const auto swapped = std::make_shared<std::promise<void>>();
    swaps.push_back(swapped->get_future());
    thread.with_worker([snapshot, swapped](Worker& worker) {
      worker.snapshot = snapshot;
      worker.rules_changed.notify();
      swapped->set_value();
    });
  }
  // A worker that has stopped never answers.
  const Deadline deadline = Clock::now() + std::chrono::seconds(10);
  for (const auto& swap : swaps) swap.wait_until(deadline);
}

void Server::State::reauthorize_flows() {
  for (auto& thread : workers_)
    thread.with_worker([](Worker& worker) { worker.rules_changed.notify(); });
}

// A server that has lost a listener would look alive, and serve nobody.
Task<> Server::State::stop_if_failed(Task<> listening) {
  try {
    co_await listening;
  } catch (const std::exception&) {
    failure_ = std::current_exception();
    stop();
  }
}

Task<> Server::State::accept(Acceptor& acceptor, Descriptor listener, ListenerKind kind) {
  return stop_if_failed(
      acceptor.run(std::move(listener), std::bind_front(&State::hand_over, this, kind)));
}

Task<> Server::State::accept_control(Acceptor& acceptor) {
  if (hosting_ && hosting_->control_dir.empty()) co_return;
  Descriptor listener;
  try {
    listener = listen_for_control(hosting_ ? hosting_->control_dir : context_.settings.state_dir);
  } catch (const std::runtime_error& error) {
    log_warning(fmt::format("`postern reload` and `postern log` cannot reach this server: {}",
                            error.what()));
    co_return;
  }
  const ControlContext control{*reloader_, context_.audit_log, *context_.workloads,
                               [this] { return snapshot_; }};
  TaskGroup clients;
  co_await acceptor.run(std::move(listener), [&](Descriptor socket, SocketAddress /*peer*/) {
    clients.spawn(serve_control(std::move(socket), control));
  });
}

void Server::State::accept_redirected(Listeners& listeners, Acceptor& acceptor,
                                      TaskGroup& accepting) {
  for (auto& socket : listeners.transparent)
    accepting.spawn(accept(acceptor, std::move(socket), ListenerKind::transparent));
  if (!context_.dns && (!listeners.dns_udp.empty() || !listeners.dns_tcp.empty()))
    context_.dns = std::make_unique<DnsResponder>(context_.settings, *context_.metrics);
  for (auto& socket : listeners.dns_tcp)
    accepting.spawn(accept(acceptor, std::move(socket), ListenerKind::dns));
  for (auto& socket : listeners.dns_udp) {
    const auto bound = std::make_shared<Descriptor>(std::move(socket));
    workers_.front().with_worker([this, bound](Worker& worker) {
      worker.connections.spawn(stop_if_failed(serve_dns_over_udp(worker, std::move(*bound))));
    });
  }
}

Task<> Server::State::accept_added(Acceptor& acceptor) {
  TaskGroup accepting;
  while (true) {
    for (auto& added : std::exchange(added_listeners_, {}))
      accept_redirected(added, acceptor, accepting);
    co_await listeners_added_;
  }
}

Task<> Server::State::serve(Listeners listeners) {
  context_.upstream.listeners = listeners.addresses();
  Task<> first_worker = workers_.front().work(context_);
  first_worker.start(worker_ended_);
  first_worker.rethrow();
  const auto on_end = [this] {
    workers_.front().loop().post([this] {
      --other_workers_;
      worker_ended_.notify();
    });
  };
  while (other_workers_ + 1 < workers_.size()) workers_[++other_workers_].start(context_, on_end);

  Acceptor acceptor(context_.health, *context_.metrics);
  TaskGroup admin_connections;
  TaskGroup admin;
  TaskGroup accepting;
  reloader_.emplace(context_.first_snapshot, *context_.metrics, context_.audit_log,
                    std::bind_front(&State::apply, this));
  admin.spawn(accept_control(acceptor));
  admin.spawn(announce_state_dir(context_.settings.state_dir));
  const auto places = listeners.text();
  for (auto& socket : listeners.explicit_proxy)
    accepting.spawn(accept(acceptor, std::move(socket), ListenerKind::explicit_proxy));
  accept_redirected(listeners, acceptor, accepting);
  accepting.spawn(stop_if_failed(accept_added(acceptor)));
  const auto take_admin = [&](Descriptor socket, SocketAddress /*peer*/) {
    if (admin_connections.size() < max_admin_connections)
      admin_connections.spawn(serve_admin(context_, std::move(socket)));
  };
  for (auto& socket : listeners.admin)
    admin.spawn(acceptor.run(std::move(socket), take_admin, true));
  log_info(fmt::format("ready: {} identity={} workers={}", places, context_.identifier->name(),
                       workers_.size()));

  SignalSet signals(signals_);
  while (!is_stopped_) {
    const auto number = co_await signals.next(stopped_);
    if (asks_to_stop(number)) break;
    if (number != SIGHUP) continue;
    context_.audit_log.reopen();
    reloader_->request([](const ReloadReport& /*it is logged*/) {});
  }
  accepting.cancel_all();
  co_await drain(signals, first_worker);
}

Task<> Server::State::drain(SignalSet& signals, const Task<>& first_worker) {
  context_.health.fail("stopping", "open exchanges may finish, and no connection is accepted");
  const Duration timeout = is_stopped_ ? Duration() : context_.settings.limits.drain_timeout;
  for (auto& worker : workers_) worker.drain(Clock::now() + timeout);
  while (!first_worker.done() || other_workers_ > 0) {
    if (!asks_to_stop(co_await signals.next(worker_ended_))) continue;
    for (auto& worker : workers_) worker.drain(Clock::now());
  }
}

Server::Server(std::shared_ptr<const Snapshot> snapshot, std::optional<SandboxHosting> hosting) {
  // Keeps keys and secrets out of core dumps, and from other processes of the same user.
  prctl(PR_SET_DUMPABLE, 0);
  const std::size_t descriptors = raise_descriptor_limit();
  // A sandbox is its server's only source.
  if (!hosting) warn_of_large_shares(snapshot->settings.limits, descriptors);
  state_ = std::make_unique<State>(std::move(snapshot), std::move(hosting));
}

Server::~Server() = default;

void Server::run(Listeners listeners) { state_->run(std::move(listeners)); }

void Server::listen_also(Listeners listeners) { state_->listen_also(std::move(listeners)); }

void Server::stop() { state_->stop(); }

void Server::on_reload(PrepareReload prepare) { state_->prepare_reload = std::move(prepare); }

AuditLog& Server::audit_log() { return state_->server().audit_log; }

WorkloadState& Server::state_of(const Workload& workload) {
  return state_->server().workloads->of(workload);
}

Health& Server::health() { return state_->server().health; }

const CertificateAuthority& Server::ca() const { return state_->server().ca; }

}  // namespace postern
