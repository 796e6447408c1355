// `serve --network`: installs each network's firewall rules, listens on its gateway, and keeps it
// so when the firewall is reloaded or the network is made anew. The rules stay when this ends.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <set>

#include "config/snapshot.hpp"
#include "proxy/listeners/listeners.hpp"
#include "proxy/net/loop_thread.hpp"
#include "sandbox/firewall/network.hpp"

namespace postern {

class NetworkReconciler {
 public:
  struct Options {
    std::filesystem::path runtime_dir;
    bool containers_set_dns = false;
    NamedDescriptors inherited;  // What share_locks() gave in the server before this one.
  };
  // Serves these sockets too. It is called on the reconciler's thread.
  using ListenAlso = std::function<void(Listeners)>;

  // `trust` is the certificates to publish, in PEM.
  NetworkReconciler(Health& health, std::string trust, ListenAlso listen_also, Options options);

  // Takes on the networks that the snapshot names, and adds their sockets to `listeners`. It throws
  // std::runtime_error only while it has installed no rule, and still guards what it did.
  void adopt(std::shared_ptr<const Snapshot> snapshot, Listeners& listeners);
  void publish_trust(std::string trust);
  // For a successor, which can then adopt the same networks.
  NamedDescriptors share_locks();
  static NamedDescriptors take_locks(NamedDescriptors& inherited);
  // Leaves every network as it is, to that successor.
  void stand_down();

 private:
  struct Guarded {
    Network network;
    Descriptor lock;
    std::string intended;  // How nft lists its table when that is right. Empty while unknown.
    bool is_lost = false;  // Its engine no longer has it.
    bool is_published = true;
  };

  void require_usable(const Network& network, const std::vector<Network>& others) const;
  void set_up(const std::vector<Network>& networks, const Snapshot& snapshot, Listeners& listeners);
  void install_rules(const std::vector<Network>& networks, const Settings& settings);
  void publish(const Network& network, const Snapshot& snapshot) const;
  void start_watching();
  Task<> watch();
  // Each is false while something is wrong.
  bool restore_rules(Guarded& guarded);
  bool follow_engine(Guarded& guarded);
  bool republish(Guarded& guarded);

  Health& health_;
  ListenAlso listen_also_;
  Options options_;
  Descriptor firewall_events_;
  Descriptor address_events_;
  std::mutex mutex_;  // Over the rest.
  std::string trust_;
  std::shared_ptr<const Snapshot> snapshot_;
  std::map<std::string, Guarded> guarded_;
  std::set<IpAddress> gateways_;  // Those that are listened on.
  std::optional<LoopThread> thread_;
};

}  // namespace postern
