#include "filters/http/hop_by_hop.hpp"

#include <algorithm>
#include <tuple>

#include <boost/container/small_vector.hpp>

#include "base/text.hpp"

namespace postern {
namespace {

// In an order that ignores case.
bool precedes(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return a.size() < b.size();
  return std::ranges::lexicographical_compare(a, b, {}, to_lower, to_lower);
}

bool is_declined(std::string_view protocol, const Request& request) {
  const auto [name, version] = cut(protocol, '/');
  if (!is_token(name) || (name.size() < protocol.size() && !is_token(version))) return true;
  // RFC 6455, section 4.1.
  if (iequals(name, "websocket"))
    return name.size() < protocol.size() || request.method != "GET" || request.has_body;
  // These would carry further requests that nothing judges, and clients do well without them.
  // Drafts have a suffix, as in h2c-14.
  return list_has("h2,h2c,h3,http,http2,https,tls,ssl", cut(name, '-').first);
}

}  // namespace

HopByHop drop_hop_by_hop(Headers& headers) {
  std::string named;
  bool found = false;
  bool takes_trailers = false;
  std::string upgrade;
  for (const auto [name, value] : headers) {
    if (!is_hop_by_hop(name)) continue;
    found = true;
    if (iequals(name, "connection")) named.append(value).append(",");
    takes_trailers |= iequals(name, "te") && list_has(value, "trailers");
    if (iequals(name, "upgrade") && !iequals(value, upgrade))
      upgrade.append(upgrade.empty() ? "" : ",").append(value);
  }
  if (!found) return {};
  // A head can name thousands of fields, and hold a hundred.
  boost::container::small_vector<std::string_view, 4> sorted;
  for (std::string_view name, rest = named; !rest.empty(); sorted.push_back(trim(name)))
    std::tie(name, rest) = cut(rest, ',');
  std::ranges::sort(sorted, precedes);
  headers.remove_if([&](Header header) {
    return is_hop_by_hop(header.name) || std::ranges::binary_search(sorted, header.name, precedes);
  });
  if (takes_trailers) headers.add("TE", "trailers");
  return {list_has(named, "close"), list_has(named, "keep-alive"),
          list_has(named, "upgrade") ? std::move(upgrade) : ""};
}

void take_offers(Request& request, std::string_view offered) {
  if (offered.empty()) return;
  for (const std::string_view item : split(offered, ',')) {
    if (is_declined(trim(item), request)) continue;
    request.protocols.append(request.is_upgrade ? ", " : "").append(trim(item));
    request.is_upgrade = true;
  }
}

}  // namespace postern
