// Names to addresses, by c-ares on a thread of its own: the hosts file, then DNS.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "policy/refusal.hpp"

namespace postern {

struct Answer {
  std::vector<IpAddress> addresses;  // Never empty.
  std::chrono::seconds lifetime;
};

class Resolver {
 public:
  // With no `servers`, it asks the system's.
  Resolver(const std::vector<SocketAddress>& servers, Duration timeout);
  ~Resolver();

  // From any thread. `deliver` runs on the resolver's. A name with a trailing dot is absolute, and
  // any other may be completed from the search list.
  void resolve(std::string host, std::function<void(Result<Answer>)> deliver);

 private:
  class Thread;
  std::unique_ptr<Thread> thread_;
};

}  // namespace postern
