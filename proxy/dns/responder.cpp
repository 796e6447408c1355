#include "proxy/dns/responder.hpp"

#include "config/search_list.hpp"
#include "proxy/dns/names.hpp"

namespace postern {
namespace {

using enum DnsAnswer::Result;

constexpr Metric queries{"postern_dns_queries_total", "DNS messages from workloads, by result."};
constexpr Metric names{"postern_dns_names", "Names that have an address from the DNS server."};

// Those that the policy names by address. A connection there must not be taken for one to a name.
std::optional<IpRange> real_range_around(const IpAddress& given, const Policy& policy) {
  const std::string text = given.text();
  for (const Endpoint* endpoint : policy.index().find(text)) {
    if (endpoint->host == text) return IpRange{given};
    for (const IpRange& range : endpoint->allowed_ips) {
      if (range.contains(given)) return range;
    }
  }
  return std::nullopt;
}

}  // namespace

DnsResponder::DnsResponder(const Settings& settings, Metrics& metrics)
    : map_(settings.limits, settings.state_dir / "dns.counter"), names_(metrics.gauge(names)) {
  search_suffixes(settings);  // Reads resolv.conf now, and not on a worker.
  for (const char* result :
       {"address", "nameless", "empty", "no_such_name", "unsupported", "malformed"}) {
    queries_.push_back(metrics.counter(queries, {{"result", result}}));
  }
}

std::string DnsResponder::reply(std::string_view message, const IpAddress& source,
                                const Snapshot& snapshot) {
  DnsReply made = reply_to_dns(
      message, [&](const DnsQuestion& question) { return answer(question, source, snapshot); });
  queries_[static_cast<std::size_t>(made.result)].add();
  return std::move(made.bytes);
}

DnsAnswer DnsResponder::answer(const DnsQuestion& question, const IpAddress& source,
                               const Snapshot& snapshot) {
  const Settings& settings = snapshot.settings;
  const Workload& workload = snapshot.workload_of(source);
  const auto& suffixes = search_suffixes(settings);
  if (!name_exists(question.host, suffixes, settings, *workload.policy)) return {no_such_name};
  if (question.type == DnsQuestion::Type::other) return {empty};

  const bool wants_v6 = question.type == DnsQuestion::Type::aaaa;
  if (is_localhost(question.host))
    return {address, IpAddress::parse(wants_v6 ? "::1" : "127.0.0.1")};
  // Only a query that came over IPv6 shows that the client's IPv6 reaches postern.
  if (wants_v6 && source.is_v4()) return {empty};
  const auto real_range = [&](const IpAddress& one) {
    return real_range_around(one, *workload.policy);
  };
  const auto given = map_.address_for(question.host, {source, workload.name, real_range});
  names_.set(static_cast<double>(map_.size()));
  const IpAddress v4 = given.value_or(DnsMap::nameless());
  return {given ? address : nameless, wants_v6 ? DnsMap::as_v6(v4) : v4};
}

}  // namespace postern
