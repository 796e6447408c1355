#include "proxy/control/network_reconciler.hpp"

#include <algorithm>

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/rtnetlink.h>
#include <sys/file.h>
#include <sys/socket.h>

#include "base/log.hpp"
#include "config/networks.hpp"
#include "proxy/control/public_folder.hpp"
#include "sandbox/firewall/docker_dns.hpp"
#include "sandbox/firewall/firewall.hpp"
#include "sandbox/firewall/rules.hpp"

namespace postern {
namespace {

// The kernel tells of most changes at once. These are for the rest, and for trying again.
constexpr std::chrono::seconds quiet_interval{10};
constexpr std::chrono::seconds retry_interval{1};

Descriptor subscribe(int protocol, unsigned group) {
  Descriptor events(socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol));
  sockaddr_nl address{.nl_family = AF_NETLINK, .nl_groups = 1U << (group - 1)};
  if (!events || bind(events.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0)
    throw std::runtime_error("cannot watch this network namespace: " + error_text());
  return events;
}

// Whether there was any.
bool drain_events(AsyncFd& events) {
  bool any = false;
  while (recv(events.get(), nullptr, 0, MSG_TRUNC) >= 0 || errno == ENOBUFS) any = true;
  events.read_would_block();
  return any;
}

std::set<std::string> networks_in(const Snapshot& snapshot) {
  std::set<std::string> names(snapshot.settings.networks.begin(), snapshot.settings.networks.end());
  for (const Workload& workload : snapshot.workloads) {
    if (!workload.network.empty()) names.insert(workload.network);
  }
  return names;
}

// Two servers would undo each other's rules for ever. No workload can open this file.
Descriptor lock_network(const PublicFolder& folder, const std::string& name) {
  folder.create();
  const std::string path = folder.path().string() + "+lock";
  Descriptor lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock) throw std::runtime_error(fmt::format("cannot write {}: {}", path, error_text()));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  throw std::runtime_error(
      fmt::format("another postern serves network '{}': stop it first, or give its state folder "
                  "and --take-over",
                  name));
}

void require_apart(const Network& one, const Network& other) {
  bool overlaps = one.interface == other.interface;
  for (const IpRange& subnet : one.subnets)
    overlaps |= std::ranges::any_of(other.subnets, std::bind_front(&IpRange::overlaps, subnet));
  if (!overlaps) return;
  throw std::runtime_error(
      fmt::format("networks '{}' and '{}' share an interface or addresses: give each its own",
                  other.name, one.name));
}

std::string lock_name(const std::string& name) { return "lock " + name; }
std::string rules_topic(const std::string& name) { return "rules of network " + name; }
std::string files_topic(const std::string& name) { return "files of network " + name; }
std::string network_topic(const std::string& name) { return "network " + name; }

}  // namespace

NetworkReconciler::NetworkReconciler(Health& health, std::string trust, ListenAlso listen_also,
                                     Options options)
    : health_(health),
      listen_also_(std::move(listen_also)),
      options_(std::move(options)),
      trust_(std::move(trust)) {}

void NetworkReconciler::adopt(std::shared_ptr<const Snapshot> snapshot, Listeners& listeners) {
  const std::lock_guard guard(mutex_);
  const auto names = networks_in(*snapshot);
  std::vector<Network> others;
  for (const auto& [name, guarded] : guarded_) {
    if (names.contains(name) && !guarded.is_lost) others.push_back(guarded.network);
  }
  std::vector<Network> added;
  std::map<std::string, Descriptor> locks;
  for (const auto& name : names) {
    if (guarded_.contains(name)) continue;
    require_firewall_rights();
    added.push_back(find_network(name));
    require_usable(added.back(), others);
    others.push_back(added.back());
    locks[name] = take_named(options_.inherited, lock_name(name));
    if (!locks[name])
      locks[name] = lock_network(PublicFolder::of_network(options_.runtime_dir, name), name);
  }
  if (!added.empty()) {
    start_watching();
    set_up(added, *snapshot, listeners);
  }
  options_.inherited.clear();
  for (auto& [name, lock] : locks) guarded_[name].lock = std::move(lock);
  std::erase_if(guarded_, [&](const auto& item) {
    if (names.contains(item.first)) return false;
    health_.recover(rules_topic(item.first));
    health_.recover(network_topic(item.first));
    health_.recover(files_topic(item.first));
    return true;
  });
  snapshot_ = std::move(snapshot);
  for (auto& [name, guarded] : guarded_) {
    if (!locks.contains(name)) republish(guarded);
  }
}

void NetworkReconciler::publish_trust(std::string trust) {
  const std::lock_guard guard(mutex_);
  trust_ = std::move(trust);
  for (auto& [name, guarded] : guarded_) republish(guarded);
}

// A lock of flock(2) is held through every copy of its descriptor.
NamedDescriptors NetworkReconciler::share_locks() {
  const std::lock_guard guard(mutex_);
  NamedDescriptors locks;
  for (const auto& [name, guarded] : guarded_)
    locks.emplace_back(lock_name(name), duplicate(guarded.lock));
  return locks;
}

NamedDescriptors NetworkReconciler::take_locks(NamedDescriptors& inherited) {
  NamedDescriptors locks;
  for (auto& [name, descriptor] : inherited) {
    if (name.starts_with(lock_name(""))) locks.emplace_back(name, std::move(descriptor));
  }
  std::erase_if(inherited, [](const NamedDescriptor& one) { return !one.second; });
  return locks;
}

void NetworkReconciler::stand_down() {
  const std::lock_guard guard(mutex_);
  guarded_.clear();
}

void NetworkReconciler::require_usable(const Network& network,
                                       const std::vector<Network>& others) const {
  for (const Network& other_network : others) require_apart(network, other_network);
  if (!options_.containers_set_dns) require_no_dns_bypass(network);
}

// All that can fail comes before the rules, which are one transaction.
void NetworkReconciler::set_up(const std::vector<Network>& networks, const Snapshot& snapshot,
                               Listeners& listeners) {
  auto gateways = gateways_;
  for (const Network& network : networks) {
    for (const IpAddress& gateway : network.gateways) {
      if (gateways.insert(gateway).second)
        listen_for_redirects(gateway, snapshot.settings.listen, listeners);
    }
    publish(network, snapshot);
  }
  install_rules(networks, snapshot.settings);
  gateways_ = std::move(gateways);
  for (const Network& network : networks) {
    snapshot.networks->set(network.name, network.subnets);
    guarded_[network.name].network = network;
    log_info(fmt::format("network {}: {} is shut in, behind {}", network.name, network.interface,
                         network.gateways.front().text()));
  }
}

// nft has its own way of writing rules, so the intended listing is learnt from it. A listing is
// believed only if ours was the only transaction before it.
void NetworkReconciler::install_rules(const std::vector<Network>& networks,
                                      const Settings& settings) {
  std::string script;
  for (const Network& network : networks) {
    script += install_script(
        gateway_rules(network.name, network.interface, RedirectPorts::of(settings.listen)));
  }
  const auto ours = static_cast<std::uint16_t>(firewall_generation() + 1);
  change_firewall(script);
  for (const Network& network : networks) {
    std::string& intended = guarded_[network.name].intended;
    try {
      intended = list_table(table_name(network.name));
      if (firewall_generation() != ours) intended.clear();
    } catch (const std::runtime_error&) {
      intended.clear();  // restore_rules() tries again, and reports it.
    }
  }
}

void NetworkReconciler::publish(const Network& network, const Snapshot& snapshot) const {
  const auto named = std::ranges::find(snapshot.workloads, network.name, &Workload::network);
  const Workload& workload =
      named != snapshot.workloads.end() ? *named : snapshot.workload_of(network.gateways.front());
  const auto folder = PublicFolder::of_network(options_.runtime_dir, network.name);
  folder.write_trust(trust_, container_trust_folder);
  folder.write_resolver(network.gateways.front());
  folder.write_environment(workload_environment(workload, container_trust_folder));
}

void NetworkReconciler::start_watching() {
  if (thread_) return;
  firewall_events_ = subscribe(NETLINK_NETFILTER, NFNLGRP_NFTABLES);
  address_events_ = subscribe(NETLINK_ROUTE, RTNLGRP_IPV4_IFADDR);
  thread_.emplace().spawn([this] { return watch(); });
}

Task<> NetworkReconciler::watch() {
  AsyncFd firewall(std::move(firewall_events_));
  AsyncFd addresses(std::move(address_events_));
  firewall.read_would_block();
  addresses.read_would_block();
  Deadline next_look = Clock::now() + quiet_interval;
  while (true) {
    co_await wait_until(next_look, &firewall.readable(), &addresses.readable());
    drain_events(firewall);
    const bool is_due = drain_events(addresses) || Clock::now() >= next_look;

    const std::lock_guard guard(mutex_);
    bool is_well = true;
    for (auto& [name, guarded] : guarded_) {
      is_well &= restore_rules(guarded);
      is_well &= guarded.is_published || republish(guarded);
    }
    if (is_due) {
      for (auto& [name, guarded] : guarded_) is_well &= follow_engine(guarded);
      next_look = Clock::now() + quiet_interval;
    }
    if (!is_well) next_look = std::min(next_look, Clock::now() + retry_interval);
  }
}

bool NetworkReconciler::restore_rules(Guarded& guarded) {
  const std::string& name = guarded.network.name;
  try {
    const bool is_damaged =
        !guarded.intended.empty() && list_table(table_name(name)) != guarded.intended;
    if (is_damaged) health_.fail(rules_topic(name), "they were removed or changed");
    if (is_damaged || guarded.intended.empty())
      install_rules({guarded.network}, snapshot_->settings);
  } catch (const std::runtime_error& error) {
    health_.fail(rules_topic(name), error.what());
    return false;
  }
  health_.recover(rules_topic(name));
  return true;
}

bool NetworkReconciler::republish(Guarded& guarded) {
  const std::string topic = files_topic(guarded.network.name);
  try {
    publish(guarded.network, *snapshot_);
    health_.recover(topic);
    return guarded.is_published = true;
  } catch (const std::runtime_error& error) {
    health_.fail(topic, error.what());
    return guarded.is_published = false;
  }
}

bool NetworkReconciler::follow_engine(Guarded& guarded) {
  const std::string name = guarded.network.name;
  try {
    const Network now = find_network(name);
    if (now != guarded.network || guarded.is_lost) {
      // Its rules are installed first, whatever else may be wrong with it.
      install_rules({now}, snapshot_->settings);
      guarded.network.interface = now.interface;
      std::vector<Network> others;
      for (const auto& [other_name, other] : guarded_) {
        if (other_name != name && !other.is_lost) others.push_back(other.network);
      }
      require_usable(now, others);
      Listeners listeners;
      set_up({now}, *snapshot_, listeners);
      listen_also_(std::move(listeners));
    }
    guarded.is_lost = false;
    health_.recover(network_topic(name));
  } catch (const std::runtime_error& error) {
    guarded.is_lost = true;
    snapshot_->networks->set(name, {});  // Another network may be given them.
    health_.fail(network_topic(name), error.what());
  }
  return !guarded.is_lost;
}

}  // namespace postern
