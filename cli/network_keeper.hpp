// `serve --network`: shuts each network in, listens on its gateway, and keeps it so when the
// firewall is reloaded or the network is made anew. The rules stay when this ends.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "cli/command.hpp"
#include "proxy/server/server.hpp"
#include "sandbox/firewall/network.hpp"

namespace postern {

Option containers_set_dns_option();

class NetworkKeeper {
 public:
  struct Options {
    std::filesystem::path runtime_dir;
    bool containers_set_dns = false;
  };

  NetworkKeeper(Server& server, Options options);

  // Takes on the networks that the snapshot names, and adds their sockets to `listeners`. Throws
  // std::runtime_error, having installed no rule.
  void adopt(std::shared_ptr<const Snapshot> snapshot, Listeners& listeners);

 private:
  struct Kept {
    Network network;
    Descriptor lock;
    std::string intended;  // How nft lists its table when that is right. Empty while unknown.
    bool is_lost = false;  // Its engine no longer has it.
  };

  void require_usable(const Network& network, const std::vector<Network>& fellows) const;
  void set_up(const std::vector<Network>& networks, const Snapshot& snapshot, Listeners& listeners);
  void shut_in(const std::vector<Network>& networks, const Settings& settings);
  void publish(const Network& network, const Snapshot& snapshot) const;
  void start_watching();
  void watch(const std::stop_token& stop);
  // Each is false while something is wrong.
  bool restore_rules(Kept& kept);
  bool follow_engine(Kept& kept);

  Server& server_;
  Options options_;
  Descriptor firewall_news_;
  Descriptor address_news_;
  std::mutex mutex_;  // Over the rest.
  std::shared_ptr<const Snapshot> snapshot_;
  std::map<std::string, Kept> kept_;
  std::set<IpAddress> gateways_;  // Those that are listened on.
  std::jthread thread_;
};

}  // namespace postern
