// A server's listeners and its control socket, on the first worker's thread: how it begins to
// accept, and how it ceases to, for a successor or for a signal.
#pragma once

#include <deque>
#include <exception>

#include "proxy/control/commands.hpp"
#include "proxy/listeners/listener_group.hpp"
#include "proxy/listeners/listeners.hpp"
#include "proxy/server/connection.hpp"
#include "proxy/server/last_scrape.hpp"
#include "proxy/server/succession.hpp"
#include "proxy/server/worker_thread.hpp"
#include "proxy/takeover/predecessors.hpp"

namespace postern {

class Frontend {
 public:
  Frontend(ServerContext& server, std::deque<WorkerThread>& workers, Reloader& reloader,
           Succession& succession);

  // `control_dir` is empty for no control socket.
  Task<> open(Listeners listeners, std::filesystem::path control_dir);
  // Only transparent and DNS listeners.
  void add(Listeners listeners);
  // `on_applied` is called once the predecessors have it too.
  void install(std::shared_ptr<const Snapshot> snapshot, std::function<void()> on_applied);
  void on_narrowed() { predecessors_.narrow(); }
  void on_signal(int number);
  void stop_now();
  // Once the workers have ended. `timeout` counts from the signal to stop.
  Task<> await_last_scrape(Duration timeout, SignalSet& signals);
  // That of a listener, which has stopped the server.
  std::exception_ptr failure() const { return failure_; }

 private:
  Task<> serve_workloads(std::string name, Descriptor socket);
  Task<> serve_operators(std::string name, Descriptor socket);
  void dispatch(ListenerKind listener_kind, Descriptor socket, SocketAddress peer);
  void open_control(const std::filesystem::path& folder);
  Task<> announce(std::string places, std::size_t predecessors);

  Task<> serve_successor(const ControlRequest& request);
  Task<NamedDescriptors> share_descriptors();
  void retire();
  Task<> finish_connections();
  Task<> stop(bool keeps_serving);
  Task<> serve_while_flows_last(Deadline deadline);
  void drain(Deadline deadline);

  ServerContext& server_;
  std::deque<WorkerThread>& workers_;
  Reloader& reloader_;
  Succession& succession_;
  std::shared_ptr<const Snapshot> snapshot_ = server_.first_snapshot;
  Counter accepted_;
  Counter rejected_;
  std::size_t turn_ = 0;
  bool is_stopping_ = false;
  std::optional<Deadline> stop_began_;  // Unless it was told to stop at once.
  bool has_successor_ = false;          // One is starting, or has taken over.
  std::exception_ptr failure_;
  Acceptor acceptor_{server_.health, *server_.metrics};
  takeover::Predecessors predecessors_{snapshot_, server_.audit_log, *server_.metrics};
  ControlContext control_;
  Drain admin_drain_;
  LastScrape last_scrape_;
  // Destroyed from the last up: a successor that is cut off then finds the listeners closed.
  TaskGroup control_clients_;
  TaskGroup admin_clients_;
  ListenerGroup operator_listeners_{std::bind_front(&Frontend::serve_operators, this)};
  ListenerGroup workload_listeners_{std::bind_front(&Frontend::serve_workloads, this)};
  TaskGroup tasks_;
  TaskGroup stopping_;
};

}  // namespace postern
