#include "policy/authority.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "policy/address.hpp"

namespace postern {
namespace {

bool is_label(std::string_view label) {
  return !label.empty() && label.size() <= 63 && is_alnum_or(label, "-_");
}

// inet_aton(3) and URL parsers read a name that ends in a number as an IPv4 address.
bool is_number(std::string_view label) {
  if (label.starts_with("0x"))
    return label.find_first_not_of("0123456789abcdef", 2) == std::string_view::npos;
  return std::all_of(label.begin(), label.end(), is_digit);
}

}  // namespace

std::optional<std::string> canonical_host(std::string_view text) {
  if (text.ends_with('.')) text.remove_suffix(1);
  if (text.size() > 253) return std::nullopt;
  if (const auto address = IpAddress::parse(text)) return address->text();
  std::string host = lowercase(text);
  const auto labels = split(host, '.');
  if (!std::all_of(labels.begin(), labels.end(), is_label) || is_number(labels.back())) return {};
  return host;
}

std::optional<Authority> Authority::parse(std::string_view text, std::uint16_t default_port) {
  const bool bracketed = text.starts_with('[');
  const auto end = bracketed ? text.find(']') : std::min(text.find(':'), text.size());
  if (end == std::string_view::npos) return std::nullopt;
  const auto name = bracketed ? text.substr(1, end - 1) : text.substr(0, end);
  const auto rest = text.substr(bracketed ? end + 1 : end);
  auto host = canonical_host(name);
  if (!host || bracketed != contains(name, ":")) return std::nullopt;
  if (rest.empty()) return Authority{std::move(*host), default_port};
  const auto port = parse_unsigned(rest.substr(1));
  if (rest[0] != ':' || !port || *port > UINT16_MAX) return std::nullopt;
  return Authority{std::move(*host), static_cast<std::uint16_t>(*port)};
}

std::string Authority::url_host() const { return contains(host, ":") ? "[" + host + "]" : host; }
std::string Authority::text() const { return fmt::format("{}:{}", url_host(), port); }

std::string Authority::in_url(bool secure) const {
  return port == default_port(secure) ? url_host() : text();
}

std::optional<Url> Url::parse(std::string_view text) {
  const auto [scheme, rest] = cut(text, ':');
  const bool secure = iequals(scheme, "https");
  if (!(secure || iequals(scheme, "http")) || !rest.starts_with("//")) return std::nullopt;
  const auto end = std::min(rest.find_first_of("/?#", 2), rest.size());
  Url url{secure, rest.substr(2, end - 2), std::string(rest.substr(end))};
  if (!url.target.starts_with('/')) url.target.insert(0, 1, '/');
  return url;
}

}  // namespace postern
