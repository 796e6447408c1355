// The workload's end of one connection: who it is, and where it is going.
#pragma once

#include <set>

#include "filters/decider.hpp"
#include "proxy/server/worker.hpp"

namespace postern {

// What a connection has said about its destination. Entry modes differ only in how this is filled.
struct ConnectionTarget {
  // None on the explicit listener, where each request has an absolute URL.
  std::optional<Authority> authority;
  // The host is only the address that was dialled, and SNI or Host may give it a name.
  bool may_be_named = false;
  bool secure = false;
  // Whatever comes is refused with this.
  std::optional<Refusal> refusal;

  static ConnectionTarget to(Authority authority);
  // Once TLS has given this server name, which may be empty.
  ConnectionTarget named(const std::string& server_name, const Settings& settings) const;
};

class Client {
 public:
  Client(Worker& serving, const IpAddress& address) : worker(serving), source(address) {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  Task<> identify(Flow flow);
  // The last one is kept, so a connection is admitted once.
  std::shared_ptr<const ConnectionAdmission> admission_for(const Authority& authority, bool secure,
                                                           const Request* request = nullptr);
  // For a target that has an authority.
  std::shared_ptr<const ConnectionAdmission> admission_for(const ConnectionTarget& target) {
    return admission_for(target.authority.value_or(Authority{}), target.secure);
  }
  // Why every request to this target is refused, whatever the policy says.
  std::optional<Refusal> refusal_of(const ConnectionTarget& target) const;
  // Each request that runs beside another may need a connection to its origin, so it counts against
  // the source's share. Every call must be paired with end_request().
  std::optional<Refusal> begin_request();
  void end_request() { --running_; }
  // Which origin connections this request may use. NTLM and its kin authenticate a connection, and
  // not a request: from their first use on, this client has origin connections of its own.
  PoolKey pool_key(const Destination& destination, const Request& head);
  // A record that says who the client is, and what it was judged under. `admission` is null for a
  // request that names no host.
  Record new_record(const StreamInfo& info, const ConnectionAdmission* admission);
  // For what has no `open` record: a refused message, or a connection that carried nothing.
  void record(Record record);
  // Under the worker's snapshot of the moment.
  const Workload& workload() const { return worker.snapshot->workload_of(source); }
  const Caller& caller() const { return caller_; }
  RelayAccount relay_account() const { return {&worker.server.relay_budget, source}; }
  bool has_records() const { return !caller_members_.empty(); }

  Worker& worker;
  const IpAddress source;
  std::size_t response_window = 0;  // See Upstream::keep_window_in().

 private:
  Caller caller_;
  std::shared_ptr<const ConnectionAdmission> admission_;
  std::size_t running_ = 0;
  // Places are kept until the connection ends, so that a steady client takes no lock.
  std::size_t places_ = 1;
  ResourceLimit::Hold streams_{worker.server.streams, source};
  std::set<PoolKey> own_pools_;
  std::uint64_t owner_ = 0;
  std::string caller_members_;  // Formatted for the first record.
};

}  // namespace postern
