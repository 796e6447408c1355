#include "cli/network_keeper.hpp"

#include <algorithm>
#include <array>

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/rtnetlink.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/socket.h>

#include "base/log.hpp"
#include "cli/containers.hpp"
#include "cli/public_folder.hpp"
#include "config/networks.hpp"
#include "sandbox/firewall/docker_dns.hpp"
#include "sandbox/firewall/firewall.hpp"
#include "sandbox/firewall/rules.hpp"

namespace postern {
namespace {

// The kernel tells of most changes at once. These are for the rest, and for trying again.
constexpr std::chrono::seconds quiet_interval{10};
constexpr std::chrono::seconds retry_interval{1};

Descriptor subscribe(int protocol, unsigned group) {
  Descriptor news(socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol));
  sockaddr_nl address{.nl_family = AF_NETLINK, .nl_groups = 1U << (group - 1)};
  if (!news || bind(news.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0)
    throw std::runtime_error("cannot watch this network namespace: " + error_text());
  return news;
}

// Whether there was any.
bool discard_news(const Descriptor& news) {
  bool any = false;
  while (recv(news.get(), nullptr, 0, MSG_TRUNC) >= 0 || errno == ENOBUFS) any = true;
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
  throw std::runtime_error(fmt::format("another postern serves network '{}': stop it first", name));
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

std::string rules_topic(const std::string& name) { return "rules of network " + name; }
std::string network_topic(const std::string& name) { return "network " + name; }

}  // namespace

Option containers_set_dns_option() {
  return {"--containers-set-dns", "", "Promise that every Docker container is started with --dns"};
}

NetworkKeeper::NetworkKeeper(Server& server, Options options)
    : server_(server), options_(std::move(options)) {}

void NetworkKeeper::adopt(std::shared_ptr<const Snapshot> snapshot, Listeners& listeners) {
  const std::lock_guard guard(mutex_);
  const auto names = networks_in(*snapshot);
  std::vector<Network> fellows;
  for (const auto& [name, kept] : kept_) {
    if (names.contains(name) && !kept.is_lost) fellows.push_back(kept.network);
  }
  std::vector<Network> added;
  std::map<std::string, Descriptor> locks;
  for (const auto& name : names) {
    if (kept_.contains(name)) continue;
    require_firewall_rights();
    added.push_back(find_network(name));
    require_usable(added.back(), fellows);
    fellows.push_back(added.back());
    locks[name] = lock_network(PublicFolder::of_network(options_.runtime_dir, name), name);
  }
  if (!added.empty()) {
    start_watching();
    set_up(added, *snapshot, listeners);
  }
  for (auto& [name, lock] : locks) kept_[name].lock = std::move(lock);
  std::erase_if(kept_, [&](const auto& item) {
    if (names.contains(item.first)) return false;
    server_.health().recover(rules_topic(item.first));
    server_.health().recover(network_topic(item.first));
    return true;
  });
  snapshot_ = std::move(snapshot);
  for (const auto& [name, kept] : kept_) {
    if (!locks.contains(name)) publish(kept.network, *snapshot_);
  }
}

void NetworkKeeper::require_usable(const Network& network,
                                   const std::vector<Network>& fellows) const {
  for (const Network& fellow : fellows) require_apart(network, fellow);
  if (!options_.containers_set_dns) require_no_dns_bypass(network);
}

// All that can fail comes before the rules, which are one transaction.
void NetworkKeeper::set_up(const std::vector<Network>& networks, const Snapshot& snapshot,
                           Listeners& listeners) {
  auto gateways = gateways_;
  for (const Network& network : networks) {
    for (const IpAddress& gateway : network.gateways) {
      if (gateways.insert(gateway).second)
        listen_for_redirects(gateway, snapshot.settings.listen, listeners);
    }
    publish(network, snapshot);
  }
  shut_in(networks, snapshot.settings);
  gateways_ = std::move(gateways);
  for (const Network& network : networks) {
    snapshot.networks->set(network.name, network.subnets);
    kept_[network.name].network = network;
    log_info(fmt::format("network {}: {} is shut in, behind {}", network.name, network.interface,
                         network.gateways.front().text()));
  }
}

// nft has its own way of writing rules, so the intended listing is learnt from it. A listing is
// believed only if ours was the only transaction before it.
void NetworkKeeper::shut_in(const std::vector<Network>& networks, const Settings& settings) {
  std::string script;
  for (const Network& network : networks) {
    script += install_script(
        gateway_rules(network.name, network.interface, RedirectPorts::of(settings.listen)));
  }
  const auto ours = static_cast<std::uint16_t>(firewall_generation() + 1);
  change_firewall(script);
  for (const Network& network : networks) {
    auto listing = list_table(table_name(network.name));
    kept_[network.name].intended = firewall_generation() == ours ? std::move(listing) : "";
  }
}

void NetworkKeeper::publish(const Network& network, const Snapshot& snapshot) const {
  const auto named = std::ranges::find(snapshot.workloads, network.name, &Workload::network);
  const Workload& workload =
      named != snapshot.workloads.end() ? *named : snapshot.workload_of(network.gateways.front());
  const auto folder = PublicFolder::of_network(options_.runtime_dir, network.name);
  folder.write_trust(server_.ca(), container_trust_folder);
  folder.write_resolver(network.gateways.front());
  folder.write_environment(workload_environment(workload, container_trust_folder));
}

void NetworkKeeper::start_watching() {
  if (thread_.joinable()) return;
  firewall_news_ = subscribe(NETLINK_NETFILTER, NFNLGRP_NFTABLES);
  address_news_ = subscribe(NETLINK_ROUTE, RTNLGRP_IPV4_IFADDR);
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void NetworkKeeper::watch(const std::stop_token& stop) {
  const Descriptor bell(eventfd(0, EFD_CLOEXEC));
  const std::stop_callback wake(stop, [&] { eventfd_write(bell.get(), 1); });
  Deadline next_look = Clock::now() + quiet_interval;
  while (true) {
    std::array<pollfd, 3> sources{
        {{firewall_news_.get(), POLLIN}, {address_news_.get(), POLLIN}, {bell.get(), POLLIN}}};
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(next_look - Clock::now());
    poll(sources.data(), sources.size(), std::max(static_cast<int>(wait.count()), 0));
    if (stop.stop_requested()) return;
    discard_news(firewall_news_);
    const bool is_due = discard_news(address_news_) || Clock::now() >= next_look;

    const std::lock_guard guard(mutex_);
    bool is_well = true;
    for (auto& [name, kept] : kept_) is_well &= restore_rules(kept);
    if (is_due) {
      for (auto& [name, kept] : kept_) is_well &= follow_engine(kept);
      next_look = Clock::now() + quiet_interval;
    }
    if (!is_well) next_look = std::min(next_look, Clock::now() + retry_interval);
  }
}

bool NetworkKeeper::restore_rules(Kept& kept) {
  const std::string& name = kept.network.name;
  try {
    const bool is_damaged = !kept.intended.empty() && list_table(table_name(name)) != kept.intended;
    if (is_damaged) server_.health().fail(rules_topic(name), "they were removed or changed");
    if (is_damaged || kept.intended.empty()) shut_in({kept.network}, snapshot_->settings);
  } catch (const std::runtime_error& error) {
    server_.health().fail(rules_topic(name), error.what());
    return false;
  }
  server_.health().recover(rules_topic(name));
  return true;
}

bool NetworkKeeper::follow_engine(Kept& kept) {
  const std::string name = kept.network.name;
  try {
    const Network now = find_network(name);
    if (now != kept.network || kept.is_lost) {
      // It is shut in first, whatever else may be wrong with it.
      shut_in({now}, snapshot_->settings);
      kept.network.interface = now.interface;
      std::vector<Network> fellows;
      for (const auto& [other_name, other] : kept_) {
        if (other_name != name && !other.is_lost) fellows.push_back(other.network);
      }
      require_usable(now, fellows);
      Listeners listeners;
      set_up({now}, *snapshot_, listeners);
      server_.listen_also(std::move(listeners));
    }
    kept.is_lost = false;
    server_.health().recover(network_topic(name));
  } catch (const std::runtime_error& error) {
    kept.is_lost = true;
    snapshot_->networks->set(name, {});  // Another network may be given them.
    server_.health().fail(network_topic(name), error.what());
  }
  return !kept.is_lost;
}

}  // namespace postern
