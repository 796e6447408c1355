#include "config/read_destination.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "policy/address_rule.hpp"

namespace postern {
namespace {

std::string lower_without_dot(std::string_view host) {
  return lowercase(host.size() > 1 && host.ends_with('.') ? host.substr(0, host.size() - 1) : host);
}

bool is_host_pattern(std::string_view pattern) {
  return is_alnum_or(pattern, "-_.*?[]!^{},\\") && !contains(pattern, "..");
}

void check_wildcards(const Field& field, std::string_view host) {
  const auto labels = split(host, '.');
  if (labels.size() < 3) {
    field.error("a host with '*' needs at least three labels, as in *.example.com");
  } else if (contains(labels[0] == "**" ? host.substr(2) : host, "**")) {
    field.error("'**' may only be the whole first label");
  } else if (std::any_of(labels.begin() + 1, labels.end(),
                         [](auto label) { return contains(label, "*") && label != "*"; })) {
    field.error("after the first label, '*' must be a whole label");
  }
}

void read_ports(const Field& field, Endpoint& endpoint) {
  const auto errors = field.error_count();
  const auto single = field["port"].integer(0, UINT16_MAX).value_or(0);
  for (const auto& item : field["ports"].items()) {
    if (const auto port = item.integer(1, UINT16_MAX))
      endpoint.ports.push_back(static_cast<std::uint16_t>(*port));
  }
  if (endpoint.ports.empty() && single != 0)
    endpoint.ports.push_back(static_cast<std::uint16_t>(single));
  if (endpoint.ports.empty() && field.error_count() == errors) {
    field["port"].error("an endpoint needs 'port' or 'ports'");
  }
  const bool may_be_private = !endpoint.host_glob || !endpoint.allowed_ips.empty();
  if (may_be_private &&
      std::any_of(endpoint.ports.begin(), endpoint.ports.end(), is_control_plane_port)) {
    field.warn(
        "a cluster's control-plane ports are refused, unless the configuration pins the host in "
        "upstream.hosts");
  }
}

std::vector<IpRange> read_allowed_ips(const Field& field) {
  std::vector<IpRange> ranges;
  for (const auto& item : field.items()) {
    const auto text = item.required_text();
    const auto range = IpRange::parse(text.value_or(""));
    if (range && touches_forbidden(*range)) {
      item.error(fmt::format("{} takes in loopback, link-local or unspecified addresses", *text));
    } else if (range) {
      ranges.push_back(*range);
    } else if (text) {
      item.error(fmt::format("'{:.60}' is not an address or a range such as 10.0.0.0/16", *text));
    }
  }
  std::sort(ranges.begin(), ranges.end());
  ranges.erase(std::unique(ranges.begin(), ranges.end()), ranges.end());
  return ranges;
}

}  // namespace

void read_host(const Field& field, Endpoint& endpoint) {
  auto written = field.text().value_or("");
  if (written.starts_with('[') && written.ends_with(']') && contains(written, ":")) {
    written = written.substr(1, written.size() - 2);
  }
  const auto canonical = canonical_host(written);
  const auto address = IpAddress::parse(canonical.value_or(""));
  // No name is this long, and the index grows a level for each label.
  if (written.size() > Glob::max_length) {
    field.error(fmt::format("it is over {} bytes long", Glob::max_length));
    return;
  }
  endpoint.host = canonical.value_or(lower_without_dot(written));

  const bool is_pattern = contains(written, "*");
  if (is_pattern) {
    check_wildcards(field, endpoint.host);
    endpoint.host_glob = field.glob(endpoint.host, Separator::dot);
  }
  const bool can_match = is_pattern ? is_host_pattern(endpoint.host) : canonical.has_value();
  if (endpoint.protocol == Protocol::tcp && (!can_match || address || written.ends_with('.'))) {
    field.error(
        "'protocol: tcp' needs a DNS name, without a trailing dot; for an address use 'tls: skip'");
  } else if (!can_match && !written.empty()) {
    field.warn(
        "this never matches: a host is an ASCII name or an address, with no scheme, port or path");
  } else if (endpoint.host == "localhost" ||
             (address && classify(*address) == AddressClass::forbidden)) {
    field.warn(
        "loopback and link-local hosts are refused, unless the configuration pins them in "
        "upstream.hosts");
  }
}

void read_destination(const Field& field, Endpoint& endpoint) {
  read_host(field["host"], endpoint);
  endpoint.allowed_ips = read_allowed_ips(field["allowed_ips"]);
  read_ports(field, endpoint);
  if (field["host"] || endpoint.protocol == Protocol::tcp) return;
  if (endpoint.protocol == Protocol::mcp) {
    field["host"].error("an mcp endpoint needs one");
  } else if (!field["allowed_ips"]) {
    field["host"].error("an endpoint needs 'host', or else 'allowed_ips'");
  }
}

Matcher read_host_patterns(const Field& field) {
  Matcher hosts;
  for (const auto& item : field.items()) {
    const auto text = item.required_text();
    if (!text) continue;
    if (auto glob = item.glob(lower_without_dot(*text), Separator::dot))
      hosts.any.push_back(std::move(*glob));
  }
  return hosts;
}

}  // namespace postern
