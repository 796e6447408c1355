#include "proxy/state/dns_map.hpp"

#include <algorithm>
#include <array>

#include <arpa/inet.h>
#include <fmt/core.h>

#include "base/named_descriptors.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

// Clients that guard against request forgery refuse every private or reserved range. 28.0.0.0/7 is
// neither, and its holder serves nothing there to the Internet.
constexpr std::uint32_t v4_range = 0x1c00'0000;
constexpr unsigned v4_host_bits = 25;
// Global unicast that IANA has given to nobody. It spells "postern".
constexpr std::array<std::uint8_t, 12> v6_range{0x2d, 'p', 'o', 's', 't', 'e', 'r', 'n'};
// A policy may name the whole range, piece by piece.
constexpr int max_skips = 1024;

IpAddress numbered(std::uint32_t number) {
  const std::uint32_t bits = htonl(v4_range | (number % (1U << v4_host_bits)));
  return IpAddress::from_v4(&bits);
}

// Nothing for an address outside both ranges.
std::optional<IpAddress> as_v4(const IpAddress& address) {
  const IpAddress v4 = IpAddress::from_v4(address.v4_bytes());
  const bool is_ours = v4 >= numbered(0) && v4 <= numbered(UINT32_MAX) &&
                       (address == v4 || address == DnsMap::as_v6(v4));
  return is_ours ? std::optional(v4) : std::nullopt;
}

}  // namespace

DnsMap::DnsMap(const Limits& limits, const std::filesystem::path& counter_file)
    : most_(limits.max_dns_names),
      most_per_source_(limits.max_dns_names_per_source),
      new_names_(limits.max_dns_names_per_source),
      counter_(counter_file) {}

IpAddress DnsMap::nameless() { return IpAddress::parse("240.0.0.1").value_or(IpAddress{}); }

IpAddress DnsMap::as_v6(const IpAddress& v4) {
  IpAddress address = v4;
  std::ranges::copy(v6_range, address.bytes.begin());
  return address;
}

std::optional<IpAddress> DnsMap::address_for(const std::string& name, const Asker& asker,
                                             Deadline now) {
  const std::lock_guard lock(mutex_);
  if (const auto known = by_name_.find({asker.source, name}); known != by_name_.end()) {
    Leases& leases = by_source_[asker.source];
    leases.splice(leases.end(), leases, known->second);
    known->second->workload = asker.workload;
    return known->second->address;
  }
  // The rate is bounded too, or one source could make the range come round within hours.
  if (!new_names_.take(asker.source, now)) return std::nullopt;
  const IpAddress address = unused_address(asker);
  Lease lease{address, name, asker.source, std::string(asker.workload)};
  if (journal_ && is_sharing_) journal_->append(line_of(lease));
  add(std::move(lease));
  return address;
}

std::optional<std::string> DnsMap::name_of(const IpAddress& address, const Asker& asker) {
  const auto v4 = as_v4(address);
  if (!v4) return std::nullopt;
  const std::lock_guard lock(mutex_);
  if (!by_address_.contains(*v4)) read_journal();
  const auto known = by_address_.find(*v4);
  if (known == by_address_.end()) return std::nullopt;
  const Lease& lease = *known->second;
  if (lease.source != asker.source && lease.workload != asker.workload) return std::nullopt;
  Leases& leases = by_source_[lease.source];
  leases.splice(leases.end(), leases, known->second);
  return lease.name;
}

std::size_t DnsMap::size() const {
  const std::lock_guard lock(mutex_);
  return by_address_.size();
}

Descriptor DnsMap::share() {
  const std::lock_guard lock(mutex_);
  read_journal();
  DnsJournal& journal = journal_ ? *journal_ : journal_.emplace();
  journal.discard_read();
  std::string lines;
  for (const auto& [source, leases] : by_source_) {
    for (const Lease& lease : leases) lines += line_of(lease);
  }
  journal.append(lines);
  is_sharing_ = true;
  return duplicate(journal.descriptor());
}

void DnsMap::stop_sharing() {
  const std::lock_guard lock(mutex_);
  is_sharing_ = false;
}

void DnsMap::inherit(Descriptor journal) {
  const std::lock_guard lock(mutex_);
  journal_.emplace(std::move(journal));
  read_journal();
}

std::string DnsMap::line_of(const Lease& lease) {
  return fmt::format("{}\t{}\t{}\t{}\n", lease.address.text(), lease.source.text(), lease.workload,
                     lease.name);
}

void DnsMap::read_journal() {
  if (!journal_) return;
  const std::string lines = journal_->read_new();
  for (const std::string_view line : split(lines, '\n')) {
    const auto parts = split(line, '\t');
    if (parts.size() != 4) continue;
    const auto address = IpAddress::parse(parts[0]);
    const auto source = IpAddress::parse(parts[1]);
    if (address && source && !by_address_.contains(*address))
      add({*address, std::string(parts[3]), *source, std::string(parts[2])});
  }
}

IpAddress DnsMap::unused_address(const Asker& asker) {
  for (int skips = 0;;) {
    const std::uint32_t number = counter_.next();
    const IpAddress address = numbered(number);
    const auto real = asker.real_range ? asker.real_range(address) : std::nullopt;
    if (real && 128 - real->prefix < v4_host_bits && ++skips <= max_skips) {
      counter_.next(~number % (1U << (128 - real->prefix)));  // To the end of that range.
      continue;
    }
    // Some software takes these endings for a network, or for its broadcast address.
    const bool looks_odd = address.bytes.back() == 0 || address.bytes.back() == 0xff;
    if (!looks_odd && !by_address_.contains(address)) return address;
  }
}

void DnsMap::add(Lease lease) {
  Leases& leases = by_source_[lease.source];
  sources_by_size_.erase({leases.size(), lease.source});
  const auto added = leases.insert(leases.end(), std::move(lease));
  sources_by_size_.emplace(leases.size(), added->source);
  by_address_.emplace(added->address, added);
  by_name_[{added->source, added->name}] = added;
  if (leases.size() > most_per_source_) forget_oldest_of(added->source);
  if (by_address_.size() > most_) forget_oldest_of(sources_by_size_.rbegin()->second);
}

void DnsMap::forget_oldest_of(IpAddress source) {
  Leases& leases = by_source_[source];
  sources_by_size_.erase({leases.size(), source});
  by_address_.erase(leases.front().address);
  by_name_.erase({source, leases.front().name});
  leases.pop_front();
  if (leases.empty()) {
    by_source_.erase(source);
  } else {
    sources_by_size_.emplace(leases.size(), source);
  }
}

}  // namespace postern
