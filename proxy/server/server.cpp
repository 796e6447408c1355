#include "proxy/server/server.hpp"

#include <algorithm>
#include <csignal>
#include <deque>
#include <future>

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/log.hpp"
#include "proxy/control/commands.hpp"
#include "proxy/control/socket.hpp"
#include "proxy/server/admin.hpp"
#include "proxy/server/connection.hpp"
#include "proxy/server/dns_service.hpp"
#include "proxy/server/frontend.hpp"
#include "proxy/server/worker_thread.hpp"
#include "proxy/state/secret_store.hpp"
#include "proxy/state/workload_states.hpp"

namespace postern {
namespace {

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

  void run(Listeners listeners, Succession succession) {
    succession_ = std::move(succession);
    try {
      workers_.front().loop().run(serve(std::move(listeners)));
    } catch (const std::exception&) {
      reloader_.reset();
      throw;
    }
    reloader_.reset();
    flush_log();
  }
  // From any thread. The action is dropped if the server has ended.
  void with_frontend(std::function<void(Frontend&)> action) {
    workers_.front().loop().post([this, action = std::move(action)] {
      if (frontend_) action(*frontend_);
    });
  }
  ServerContext& server() { return context_; }

  PrepareReload prepare_reload = [](const auto& /*next*/) { return [] {}; };
  std::function<void(const std::string&)> publish_trust = [](const auto& /*pem*/) {};
  Duration scrape_timeout{};

 private:
  Task<> serve(Listeners listeners);
  std::function<void()> prepare(const std::shared_ptr<const Snapshot>& snapshot,
                                std::vector<std::string>& lines);
  void install(const std::shared_ptr<const Snapshot>& snapshot);
  void use_issuer(std::shared_ptr<const Issuer> issuer);
  void reauthorize_flows();

  std::optional<SandboxHosting> hosting_;
  std::vector<int> signals_;
  std::deque<WorkerThread> workers_;  // Their loops outlive the service threads that post to them.
  ServerContext context_;
  Succession succession_;
  std::size_t other_workers_ = 0;
  Signal worker_ended_;
  std::optional<Reloader> reloader_;
  std::optional<Frontend> frontend_;  // On the first loop.
};

// This and the next two are on the reloader's thread.
std::function<void()> Server::State::prepare(const std::shared_ptr<const Snapshot>& snapshot,
                                             std::vector<std::string>& lines) {
  std::vector<std::string> of_the_ca;
  const auto issuer = context_.ca.prepare(snapshot->settings, of_the_ca);
  const auto commit = prepare_reload(snapshot);
  lines.insert(lines.end(), of_the_ca.begin(), of_the_ca.end());
  return [this, issuer, commit] {
    commit();
    use_issuer(issuer);
  };
}

void Server::State::use_issuer(std::shared_ptr<const Issuer> issuer) {
  if (!issuer) return;
  publish_trust(issuer->trust());
  context_.ca.commit(std::move(issuer));
  for (auto& thread : workers_) thread.with_worker(&Worker::renew_issuer);
}

void Server::State::install(const std::shared_ptr<const Snapshot>& snapshot) {
  for (const auto& fault : context_.workloads->follow(*snapshot)) log_error(fault);
  std::vector<std::pair<const WorkerThread*, std::future<void>>> swaps;
  const auto new_swap = [&](const WorkerThread& thread) {
    const auto swapped = std::make_shared<std::promise<void>>();
    swaps.emplace_back(&thread, swapped->get_future());
    return [swapped] { swapped->set_value(); };
  };
  with_frontend([snapshot, swapped = new_swap(workers_.front())](Frontend& frontend) {
    frontend.install(snapshot, swapped);
  });
  for (auto& thread : workers_) {
    thread.with_worker([snapshot, swapped = new_swap(thread)](Worker& worker) {
      worker.snapshot = snapshot;
      worker.rules_changed.notify();
      swapped();
    });
  }
  // A worker that has ended never answers.
  const Deadline deadline = Clock::now() + std::chrono::seconds(10);
  for (const auto& [thread, swap] : swaps) {
    while (!thread->has_ended() && Clock::now() < deadline) {
      if (swap.wait_for(tick) == std::future_status::ready) break;
    }
  }
}

void Server::State::reauthorize_flows() {
  for (auto& thread : workers_)
    thread.with_worker([](Worker& worker) { worker.rules_changed.notify(); });
  with_frontend(&Frontend::on_narrowed);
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

  reloader_.emplace(context_.first_snapshot, *context_.metrics, context_.audit_log,
                    *context_.secrets,
                    Reloader::Steps{std::bind_front(&State::prepare, this),
                                    std::bind_front(&State::install, this),
                                    [this] { use_issuer(context_.ca.prepare_expiry()); }});
  Frontend& frontend = frontend_.emplace(context_, workers_, *reloader_, succession_);
  std::exception_ptr failure;
  try {
    co_await frontend.open(std::move(listeners),
                           hosting_ ? hosting_->control_dir : context_.settings.state_dir);
    SignalSet signals(signals_);
    while (!first_worker.done() || other_workers_ > 0) {
      if (const auto number = co_await signals.next(worker_ended_)) frontend.on_signal(*number);
    }
    co_await frontend.await_last_scrape(scrape_timeout, signals);
    failure = frontend.failure();
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  frontend_.reset();
  if (failure) std::rethrow_exception(failure);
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

void Server::run(Listeners listeners, Succession succession) {
  state_->run(std::move(listeners), std::move(succession));
}

void Server::listen_also(Listeners listeners) {
  state_->with_frontend([added = std::make_shared<Listeners>(std::move(listeners))](
                            Frontend& frontend) { frontend.add(std::move(*added)); });
}

void Server::stop() { state_->with_frontend(&Frontend::stop_now); }

void Server::on_new_trust(std::function<void(const std::string&)> publish) {
  state_->publish_trust = std::move(publish);
}

void Server::on_reload(PrepareReload prepare) { state_->prepare_reload = std::move(prepare); }

void Server::await_last_scrape(Duration timeout) { state_->scrape_timeout = timeout; }

AuditLog& Server::audit_log() { return state_->server().audit_log; }

WorkloadState& Server::state_of(const Workload& workload) {
  return state_->server().workloads->of(workload);
}

Health& Server::health() { return state_->server().health; }

std::string Server::trust() const { return state_->server().ca.issuer()->trust(); }

}  // namespace postern
