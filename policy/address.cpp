#include "policy/address.hpp"

#include <cstring>
#include <vector>

#include <arpa/inet.h>
#include <fmt/core.h>

#include "base/text.hpp"

namespace postern {
namespace {

class Ranges {
 public:
  Ranges(std::initializer_list<std::string_view> texts) {
    for (const auto text : texts) ranges_.push_back(IpRange::parse(text).value());
  }
  bool overlap(const IpRange& other) const {
    return std::any_of(ranges_.begin(), ranges_.end(),
                       [&](const IpRange& range) { return range.overlaps(other); });
  }
  bool contain(const IpAddress& address) const { return overlap({address}); }

 private:
  std::vector<IpRange> ranges_;
};

const Ranges link_local{"169.254.0.0/16", "fe80::/10"};
const Ranges cloud_metadata{"169.254.169.0/24", "169.254.170.0/24", "fe80::a9fe:a9fe"};
const Ranges loopback_or_unspecified{"0.0.0.0/8", "127.0.0.0/8", "::/127"};
const Ranges private_use{"10.0.0.0/8",      "172.16.0.0/12",  "192.168.0.0/16", "100.64.0.0/10",
                         "192.0.0.0/24",    "198.18.0.0/15",  "192.0.2.0/24",   "203.0.113.0/24",
                         "198.51.100.0/24", "224.0.0.0/3",    "fc00::/7",       "fec0::/10",
                         "ff00::/8",        "64:ff9b:1::/48", "2001::/32",      "2001:db8::/32",
                         "100::/64"};
// NAT64 (RFC 6052, RFC 8215), IPv4-compatible (RFC 4291) and IPv4-translated (RFC 2765).
const Ranges ends_in_v4{"64:ff9b::/96", "64:ff9b:1::/96", "::/96", "::ffff:0:0:0/96"};
const Ranges six_to_four{"2002::/16"};

IpAddress masked(IpAddress address, unsigned prefix) {
  if (prefix / 8 >= address.bytes.size()) return address;
  address.bytes[prefix / 8] &= static_cast<std::uint8_t>(0xff00U >> (prefix % 8));
  std::fill(address.bytes.begin() + (prefix / 8) + 1, address.bytes.end(), 0);
  return address;
}

}  // namespace

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  const std::string terminated(text);
  std::array<std::uint8_t, 16> raw{};
  if (inet_pton(AF_INET, terminated.c_str(), raw.data()) == 1) return from_v4(raw.data());
  if (inet_pton(AF_INET6, terminated.c_str(), raw.data()) == 1) return from_v6(raw.data());
  return std::nullopt;
}

IpAddress IpAddress::from_v4(const void* network_order) {
  IpAddress address;
  address.bytes[10] = address.bytes[11] = 0xff;
  std::memcpy(&address.bytes[12], network_order, 4);
  return address;
}

IpAddress IpAddress::from_v6(const void* network_order) {
  IpAddress address;
  std::memcpy(address.bytes.data(), network_order, address.bytes.size());
  return address;
}

bool IpAddress::is_v4() const { return *this == from_v4(v4_bytes()); }

bool IpAddress::is_unspecified() const {
  return *this == IpAddress{} || *this == from_v4(IpAddress{}.v4_bytes());
}

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return is_v4() ? inet_ntop(AF_INET, v4_bytes(), text.data(), text.size())
                 : inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
}

std::string SocketAddress::text() const {
  return ip.is_v4() ? fmt::format("{}:{}", ip.text(), port)
                    : fmt::format("[{}]:{}", ip.text(), port);
}

std::optional<IpRange> IpRange::parse(std::string_view text) {
  const auto [address_text, length_text] = cut(text, '/');
  const auto address = IpAddress::parse(address_text);
  if (!address) return std::nullopt;
  if (address_text.size() == text.size()) return IpRange{*address};
  const unsigned width = postern::contains(address_text, ":") ? 128 : 32;
  const auto length = parse_unsigned(length_text);
  if (!length || *length > width) return std::nullopt;
  const unsigned prefix = 128 - width + static_cast<unsigned>(*length);
  return IpRange{masked(*address, prefix), prefix};
}

bool IpRange::contains(const IpAddress& address) const { return masked(address, prefix) == first; }

std::string IpRange::text() const {
  return fmt::format("{}/{}", first.text(), first.is_v4() ? prefix - 96 : prefix);
}

AddressClass classify(const IpAddress& address) {
  if (touches_forbidden({address})) return AddressClass::forbidden;
  const auto own =
      private_use.contain(address) ? AddressClass::private_use : AddressClass::public_use;
  if (ends_in_v4.contain(address))
    return std::min(own, classify(IpAddress::from_v4(address.v4_bytes())));
  if (six_to_four.contain(address)) return classify(IpAddress::from_v4(&address.bytes[2]));
  return own;
}

bool touches_forbidden(const IpRange& range) {
  return link_local.overlap(range) || loopback_or_unspecified.overlap(range);
}

bool may_be_host_gateway(const IpAddress& address) {
  return link_local.contain(address) && !cloud_metadata.contain(address);
}

}  // namespace postern
