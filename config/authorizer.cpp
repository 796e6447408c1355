#include "config/authorizer.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/settings.hpp"

namespace postern {
namespace {

constexpr std::size_t max_authorizer_name = 63;

void read_authorizer_url(const Field& field, Authorizer& authorizer) {
  const auto text = field.required_text();
  if (!text) return;
  const auto url = Url::parse(*text);
  const auto server =
      url ? Authority::parse(url->authority, default_port(url->secure)) : std::nullopt;
  const auto is_plain = [](char c) { return c > ' ' && c < '\x7f' && c != '#'; };
  if (!url || !server || !std::ranges::all_of(url->target, is_plain)) {
    return field.error(
        "expected a URL with no user or password, such as "
        "http://127.0.0.1:8181/v1/data/postern/decision");
  }
  authorizer.server = *server;
  authorizer.secure = url->secure;
  authorizer.target = url->target;
}

Authorizer read_authorizer(const Field& field, const Limits& limits) {
  Authorizer authorizer{.source = field.source()};
  if (!field.is_map()) {
    field.error("expected a mapping with 'url'");
    return authorizer;
  }
  field.expect_keys({"url", "name", "hosts", "timeout", "body", "messages"});
  read_authorizer_url(field["url"], authorizer);
  const auto name = field["name"].text();
  if (name && (name->size() > max_authorizer_name || !is_alnum_or(*name, "-_."))) {
    field["name"].error(
        fmt::format("a name has up to {} letters, digits, '-', '_' and '.'", max_authorizer_name));
  }
  authorizer.name = name.value_or(authorizer.server.text());
  authorizer.hosts = read_host_scope(field["hosts"]);
  authorizer.timeout = field["timeout"].duration().value_or(authorizer.timeout);
  authorizer.body_bytes = field["body"].size().value_or(0);
  if (authorizer.body_bytes >= limits.max_buffered_bytes_per_source)
    field["body"].error("it must be less than limits.max_buffered_bytes_per_source");
  authorizer.messages = field["messages"].boolean();
  return authorizer;
}

}  // namespace

std::string Authorizer::url() const {
  return fmt::format("http{}://{}{}", secure ? "s" : "", server.in_url(secure),
                     cut(target, '?').first);
}

void read_authorizers(const Field& field, Settings& settings) {
  for (const auto& item : field.one_or_more()) {
    settings.authorizers.push_back(
        std::make_shared<const Authorizer>(read_authorizer(item, settings.limits)));
  }
}

}  // namespace postern
