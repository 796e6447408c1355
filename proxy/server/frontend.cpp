#include "proxy/server/frontend.hpp"

#include <algorithm>
#include <csignal>
#include <future>
#include <utility>

#include <fmt/core.h>

#include "base/log.hpp"
#include "proxy/control/beacon.hpp"
#include "proxy/control/socket.hpp"
#include "proxy/dns/transport.hpp"
#include "proxy/server/admin.hpp"
#include "proxy/server/dns_service.hpp"
#include "proxy/takeover/follower.hpp"
#include "proxy/takeover/handover.hpp"
#include "proxy/takeover/rules_message.hpp"
#include "proxy/takeover/service_manager.hpp"

namespace postern {
namespace {

constexpr Metric accepted_connections{
    "postern_connections_total", "Connections from workloads, by whether there was room for them."};
constexpr std::size_t max_admin_connections = 64;
// What ends within this is worth having others wait for. What does not may be a stream.
constexpr std::chrono::seconds short_exchange{1};

ListenerKind listener_kind_of(std::string_view name) {
  if (name == socket_name::explicit_proxy) return ListenerKind::explicit_proxy;
  return name == socket_name::transparent ? ListenerKind::transparent : ListenerKind::dns;
}

Task<> then_call(Task<> task, std::function<void()> action) {
  co_await task;
  action();
}

}  // namespace

Frontend::Frontend(ServerContext& server, std::deque<WorkerThread>& workers, Reloader& reloader,
                   Succession& succession)
    : server_(server),
      workers_(workers),
      reloader_(reloader),
      succession_(succession),
      accepted_(server.metrics->counter(accepted_connections, {{"result", "accepted"}})),
      rejected_(server.metrics->counter(accepted_connections, {{"result", "rejected"}})),
      control_{.reloader = reloader,
               .audit_log = server.audit_log,
               .workloads = *server.workloads,
               .snapshot = [this] { return snapshot_; },
               .describe_rules = [this] { return takeover::describe_rules(*snapshot_); },
               .serve_successor = std::bind_front(&Frontend::serve_successor, this),
               .serve_predecessor =
                   [this](const ControlRequest& request) {
                     return predecessors_.lead(request.stream);
                   }} {}

Task<> Frontend::open(Listeners listeners, std::filesystem::path control_dir) {
  takeover::Inheritance& inheritance = succession_.inheritance;
  std::string places = listeners.text();
  Descriptor answers = take_named(listeners.inherited, socket_name::dns_answers);
  if (Descriptor control = take_named(listeners.inherited, socket_name::control)) {
    operator_listeners_.add({std::string(socket_name::control), std::move(control)});
  } else if (!control_dir.empty()) {
    open_control(control_dir);
  }
  add(std::move(listeners));
  if (answers && server_.dns) server_.dns->map().inherit(std::move(answers));

  std::size_t predecessors = 0;
  if (inheritance) {
    predecessors = co_await inheritance.complete();
    // The old server may have reloaded since this one read its files.
    reloader_.request_if_changed();
  } else if (server_.settings.project.empty()) {
    takeover::notify_service_manager("READY=1");
  }
  workload_listeners_.resume();
  operator_listeners_.resume();
  tasks_.spawn(announce_state_dir(server_.settings.state_dir));
  tasks_.spawn(announce(std::move(places), predecessors));
}

void Frontend::open_control(const std::filesystem::path& folder) {
  try {
    operator_listeners_.add({std::string(socket_name::control), listen_for_control(folder)});
  } catch (const std::runtime_error& error) {
    log_warning(fmt::format("`postern reload` and `postern log` cannot reach this server: {}",
                            error.what()));
  }
}

Task<> Frontend::announce(std::string places, std::size_t predecessors) {
  co_await predecessors_.await_applied(predecessors);
  log_info(fmt::format("ready: {} identity={} workers={}", places, server_.identifier->name(),
                       workers_.size()));
}

void Frontend::add(Listeners listeners) {
  if (!server_.dns && (!listeners.dns_udp.empty() || !listeners.dns_tcp.empty()))
    server_.dns = std::make_unique<DnsResponder>(server_.settings, *server_.metrics);
  for (NamedDescriptor& socket : std::move(listeners).named()) {
    auto& group = socket.first == socket_name::admin ? operator_listeners_ : workload_listeners_;
    group.add(std::move(socket));
  }
}

void Frontend::install(std::shared_ptr<const Snapshot> snapshot, std::function<void()> on_applied) {
  snapshot_ = snapshot;
  predecessors_.publish(std::move(snapshot));
  tasks_.spawn(then_call(predecessors_.await_applied(), std::move(on_applied)));
}

Task<> Frontend::serve_workloads(std::string name, Descriptor socket) {
  const auto answer = [this](std::string_view message, const IpAddress& source) {
    return server_.dns->reply(message, source, *snapshot_);
  };
  try {
    if (name == socket_name::dns_udp) {
      co_await serve_dns_datagrams(std::move(socket), answer);
    } else {
      co_await acceptor_.run(std::move(socket),
                             std::bind_front(&Frontend::dispatch, this, listener_kind_of(name)));
    }
  } catch (const std::exception&) {
    // A server that has lost a listener would look alive, and serve nobody.
    failure_ = std::current_exception();
    drain(Clock::now());
  }
}

Task<> Frontend::serve_operators(std::string name, Descriptor socket) {
  const bool is_admin = name == socket_name::admin;
  const auto take = [this, is_admin](Descriptor client, SocketAddress peer) {
    if (!is_admin) {
      control_clients_.spawn(serve_control(std::move(client), control_));
    } else if (admin_clients_.size() < max_admin_connections) {
      admin_clients_.spawn(
          serve_admin(server_, std::move(client), peer, admin_drain_, last_scrape_));
    }
  };
  return acceptor_.run(std::move(socket), take, is_admin);
}

void Frontend::dispatch(ListenerKind listener_kind, Descriptor socket, SocketAddress peer) {
  ResourceLimit::Hold place(server_.connections, peer.ip);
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
    const LaneScope lane(accepted->peer.ip.bytes);
    worker.connections.spawn(serve(worker, std::move(*accepted)));
  });
}

Task<> Frontend::serve_successor(const ControlRequest& request) {
  auto objection = takeover::objection_to(request.argument, is_stopping_);
  if (!objection && !server_.settings.project.empty()) objection = "it is a sandbox's";
  if (!objection && has_successor_) objection = ask_again;
  if (objection) co_return request.stream.write("no\n" + *objection + "\n");
  has_successor_ = true;
  bool is_ready = false;
  try {
    NamedDescriptors descriptors = co_await share_descriptors();
    is_ready = co_await takeover::offer(request.stream, std::move(descriptors));
  } catch (const std::runtime_error& error) {
    request.stream.write(fmt::format("no\n{}\n", error.what()));
  }
  if (is_ready) {
    request.stream.write(fmt::format("done {}\n", predecessors_.size() + 1));
    co_return retire();
  }
  has_successor_ = false;
  if (server_.dns) server_.dns->map().stop_sharing();
  log_warning("a server that was to take over has not started, so this one goes on");
}

Task<NamedDescriptors> Frontend::share_descriptors() {
  using Share = std::packaged_task<NamedDescriptors()>;
  const auto slow_part =
      std::make_shared<Share>([&share = succession_.share, dns = server_.dns.get()] {
        NamedDescriptors some = share();
        if (dns != nullptr) some.emplace_back(socket_name::dns_answers, dns->map().share());
        return some;
      });
  auto result = slow_part->get_future();
  co_await await_callback<bool>([&](const std::function<void(bool)>& deliver) {
    reloader_.post([slow_part, deliver] {
      (*slow_part)();
      deliver(true);
    });
  });
  NamedDescriptors all = result.get();
  for (const ListenerGroup* group : {&workload_listeners_, &operator_listeners_}) {
    for (const auto& [name, socket] : group->sockets()) all.emplace_back(name, duplicate(socket));
  }
  co_return all;
}

void Frontend::retire() {
  // The successor's eBPF hook may have been attached after these were made.
  for (const auto& [name, socket] : workload_listeners_.sockets()) {
    if (name != socket_name::dns_udp)
      Acceptor::take_waiting(socket,
                             std::bind_front(&Frontend::dispatch, this, listener_kind_of(name)));
  }
  workload_listeners_.close();
  operator_listeners_.close();
  predecessors_.dismiss();
  reloader_.stand_down();
  reloader_.post(succession_.stand_down);
  for (auto& worker : workers_) worker.retire_connections();
  log_info("another server has taken over; this one ends with its last connection");
  tasks_.spawn(finish_connections());
}

Task<> Frontend::finish_connections() {
  const auto reauthorize_flows = [this] {
    for (auto& thread : workers_)
      thread.with_worker([](Worker& worker) { worker.rules_changed.notify(); });
  };
  Signal ended;
  takeover::CounterReport counters(*server_.metrics, last_scrape_.text());
  Task<> following = takeover::follow_successors(
      {server_.settings, reloader_, server_.audit_log, counters, reauthorize_flows,
       [this] { return server_.connections.used() > 0; }});
  following.start(ended);
  // A scrape or a command may finish. Those that would stay must turn to the successor.
  admin_drain_.is_retiring = true;
  const Deadline deadline = Clock::now() + short_exchange;
  while (
      (!admin_clients_.empty() || !control_clients_.empty()) &&
      co_await wait_until(deadline, &admin_clients_.one_ended(), &control_clients_.one_ended())) {
  }
  admin_clients_.cancel_all();
  control_clients_.cancel_all();
  while (!following.done()) co_await ended;
  stop_now();
}

void Frontend::on_signal(int number) {
  if (number == SIGHUP) {
    server_.audit_log.reopen();
    predecessors_.reopen_logs();
    reloader_.request([](const ReloadReport& /*it is logged*/) {});
  } else if (std::exchange(is_stopping_, true)) {
    stop_now();
  } else {
    const Settings& settings = snapshot_->settings;
    const bool is_shared = succession_.serves_while_draining || !settings.workloads.empty() ||
                           !settings.networks.empty();
    stop_began_ = Clock::now();
    stopping_.spawn(stop(number == SIGTERM && is_shared));
  }
}

Task<> Frontend::stop(bool keeps_serving) {
  server_.health.fail("stopping", keeps_serving
                                      ? "open exchanges may finish, and others are served meanwhile"
                                      : "open exchanges may finish, and no connection is accepted");
  const Deadline deadline = Clock::now() + server_.settings.limits.drain_timeout;
  try {
    if (keeps_serving) co_await serve_while_flows_last(deadline - short_exchange);
  } catch (const std::system_error& error) {
    log_error(error.what());
  }
  workload_listeners_.close();
  drain(deadline);
}

// One workload's stream must not shut the others out, and their short requests must not keep the
// server from stopping. So it accepts for just as long as there is a stream.
Task<> Frontend::serve_while_flows_last(Deadline deadline) {
  for (auto& worker : workers_) worker.retire_connections();
  while (Clock::now() < deadline) {
    Deadline oldest = never;
    for (auto& worker : workers_) {
      const Deadline its_oldest = co_await worker.oldest_flow();
      oldest = std::min(oldest, its_oldest);
    }
    if (oldest == never) break;
    if (Clock::now() >= oldest + short_exchange) {
      workload_listeners_.resume();
    } else {
      workload_listeners_.pause();
    }
    co_await wait_until(Clock::now() + tick);
  }
}

Task<> Frontend::await_last_scrape(Duration timeout, SignalSet& signals) {
  if (stop_began_ && Clock::now() < *stop_began_ + timeout)
    co_await finish_by(*stop_began_ + timeout, last_scrape_.await(*server_.metrics, signals));
}

void Frontend::stop_now() {
  stop_began_.reset();
  is_stopping_ = true;
  stopping_.cancel_all();
  workload_listeners_.close();
  drain(Clock::now());
}

void Frontend::drain(Deadline deadline) {
  for (auto& worker : workers_) worker.drain(deadline);
}

}  // namespace postern
