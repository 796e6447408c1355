// A server that has been taken over, and follows the rules of whichever one now has the state
// folder.
#pragma once

#include <functional>

#include "proxy/control/reloader.hpp"
#include "proxy/takeover/counters.hpp"
#include "proxy/takeover/protocol.hpp"

namespace postern::takeover {

struct Follower {
  const Settings& settings;
  Reloader& reloader;
  AuditLog& audit_log;
  CounterReport& counters;
  std::function<void()> reauthorize_flows;
  std::function<bool()> has_connections;
};

// Ends with the last connection, or after `limits.drain_timeout` without a server to follow, since
// nobody could revoke its flows then.
Task<> follow_successors(Follower follower);

}  // namespace postern::takeover
