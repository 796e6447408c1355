// No message here quotes the URL, which may hold the password.
#include "config/store.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "config/read_secret_source.hpp"
#include "config/settings.hpp"

namespace postern {
namespace {

constexpr std::uint16_t usual_port = 6379;

// USER:PASSWORD, :PASSWORD or, as redis-cli has it, PASSWORD.
bool parse_user(std::string_view text, StoreSettings& store) {
  const bool has_user = contains(text, ":");
  const auto user = percent_decode(has_user ? cut(text, ':').first : "");
  auto password = percent_decode(has_user ? cut(text, ':').second : text);
  if (!user || !password) return false;
  store.user = *user;
  if (!password->empty()) store.password = FromText{Secret(std::move(*password))};
  return true;
}

bool parse_url(std::string_view text, StoreSettings& store) {
  auto [scheme, rest] = cut(text, ':');
  if (!list_has("redis, rediss, valkey, valkeys", scheme) || !rest.starts_with("//")) return false;
  store.secure = list_has("rediss, valkeys", scheme);
  rest.remove_prefix(2);
  if (const auto at = rest.rfind('@'); at != std::string_view::npos) {
    if (!parse_user(rest.substr(0, at), store)) return false;
    rest.remove_prefix(at + 1);
  }
  const auto [place, path] = cut(rest, '/');
  const auto server = Authority::parse(place, usual_port);
  const auto database = parse_unsigned(path.empty() ? "0" : path);
  if (!server || !database) return false;
  store.server = *server;
  store.database = *database;
  return true;
}

void read_url(const Field& field, StoreSettings& store) {
  const auto text = field.required_text();
  if (!text || parse_url(trim(*text), store)) return;
  field.error(
      "expected redis://HOST:PORT, or rediss://HOST:PORT for TLS. USER:PASSWORD@ may come before "
      "the host, percent-encoded, and a database's number after it, as in /2");
}

void read_password(const Field& field, StoreSettings& store) {
  if (field.key().empty()) return;
  if (store.password) field.error("the URL has a password too; give only one");
  store.password = field.is_map() ? read_plain_source(field)
                                  : FromText{Secret(field.required_text().value_or(""))};
}

void read_long_form(const Field& field, StoreSettings& store) {
  // Within braces, a comma in a password makes a key of the rest.
  const auto is_word = [](const Field& member) { return is_alnum_or(member.key(), "_"); };
  if (!std::ranges::all_of(field.members(), is_word))
    return field.error("one of its keys is not a word; put the URL and the password in quotes");
  field.expect_keys({"url", "user", "password", "ca", "prefix", "timeout"});
  read_url(field["url"], store);
  store.user = field["user"].text().value_or(store.user);
  read_password(field["password"], store);
  for (const auto& item : field["ca"].one_or_more()) {
    if (item.required_text()) store.ca.push_back(item.path().value_or(""));
  }
  if (field["ca"] && !store.secure) field["ca"].error("it needs a URL with rediss://");
  store.prefix = field["prefix"].text().value_or(store.prefix);
  if (!is_alnum_or(store.prefix, "-_.:"))
    field["prefix"].error("a prefix has letters, digits, '-', '_', '.' and ':'");
  store.timeout = field["timeout"].duration().value_or(store.timeout);
}

}  // namespace

void read_store(const Field& field, Settings& settings) {
  StoreSettings store;
  if (field.is_map()) {
    read_long_form(field, store);
  } else {
    read_url(field, store);
  }
  if (!store.user.empty() && !store.password) field.error("a user needs a password");
  settings.store = std::make_shared<const StoreSettings>(std::move(store));
}

}  // namespace postern
