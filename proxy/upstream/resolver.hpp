// Names to addresses, by c-ares on a thread of its own: the hosts file, then DNS.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "policy/refusal.hpp"
#include "proxy/net/task.hpp"

namespace postern {

struct Answer {
  std::vector<IpAddress> addresses;  // Never empty.
  std::chrono::seconds lifetime;
};

class Resolver {
 public:
  // With no `servers`, it asks the system's.
  Resolver(const std::vector<SocketAddress>& servers, const Limits& limits);
  ~Resolver();

  // On any loop. A name with a trailing dot is absolute, and any other may be completed from the
  // search list. Past the source's share of unanswered names, it waits its turn.
  Task<Result<Answer>> resolve(std::string host, IpAddress source);

 private:
  class Thread;
  std::unique_ptr<Thread> thread_;
};

}  // namespace postern
