#include "config/read_credentials.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/read_destination.hpp"
#include "config/read_secret_source.hpp"

namespace postern {
namespace {

bool is_plain_name(std::string_view name) { return !name.empty() && is_alnum_or(name, "-_"); }

void check_credential_name(const Field& field) {
  if (is_plain_name(field.key()) && field.key().size() <= Credential::max_name_length) return;
  field.error(fmt::format("a credential's name has up to {} letters, digits, '_' and '-'",
                          Credential::max_name_length));
}

void read_bound_host(const Field& field, Endpoint& place) {
  const auto text = field.required_text();
  if (!text) return;
  if (contains(*text, "*")) {
    read_host(field, place);
  } else if (const auto host = canonical_host(*text)) {
    place.host = *host;
  } else {
    field.error("expected a name or an address, with no scheme, port or path");
  }
}

Binding read_binding(const Field& field) {
  Binding binding;
  if (!field.is_map()) {
    field.error("expected a mapping, such as {host: api.github.com}");
    return binding;
  }
  field.expect_keys({"host", "port", "path", "scheme", "exclusive"});
  binding.is_exclusive = field["exclusive"].boolean().value_or(true);
  if (field["exclusive"] && binding.is_exclusive)
    field["exclusive"].error("this can only be false here; set it to true on the credential");
  read_bound_host(field["host"], binding.place);
  const auto port = field["port"].integer(1, UINT16_MAX);
  binding.allows_plain_http = field["scheme"]
                                  .keyword<bool>({{"https", false}, {"http", true}})
                                  .value_or(port == default_port(false));
  binding.place.ports = {
      static_cast<std::uint16_t>(port.value_or(default_port(!binding.allows_plain_http)))};

  const auto pattern = field["path"].text().value_or("");
  auto path = PathSelector::compile(pattern, false);
  if (!pattern.empty() && pattern != "**" && !pattern.starts_with('/')) {
    field["path"].error("it must start with '/'");
  } else if (!path) {
    field["path"].error(path.error());
  } else {
    binding.place.path = std::move(*path);
  }
  return binding;
}

void check_header(const Field& field, std::string_view name) {
  constexpr auto framing = "host, content-length, transfer-encoding, connection, upgrade, te";
  if (name.empty() || !is_alnum_or(name, "-_.") || list_has(framing, name))
    field.error("expected the name of a header that can hold a credential");
}

std::optional<Injection> read_injection(const Field& field) {
  field.expect_keys({"header", "value"});
  if (!field.is_map()) return std::nullopt;
  const auto header = field["header"].required_text();
  if (header) check_header(field["header"], *header);
  if (field["value"].is_map()) {
    field["value"].error("put it in quotes, or YAML reads {secret} as a mapping");
    return std::nullopt;
  }
  const auto value = field["value"].text().value_or(std::string(secret_slot));
  const auto at = value.find(secret_slot);
  if (at == std::string::npos || at != value.rfind(secret_slot) ||
      std::ranges::any_of(value, is_control)) {
    field["value"].error("expected one line that holds {secret} once, as in \"Bearer {secret}\"");
    return std::nullopt;
  }
  return Injection{header.value_or(""), value.substr(0, at), value.substr(at + secret_slot.size())};
}

std::vector<std::string> read_names(const Field& field) {
  std::vector<std::string> names;
  for (const auto& item : field.one_or_more()) {
    const auto name = item.required_text();
    if (!name) continue;
    if (name->find_first_of("=;&,* ") != std::string::npos ||
        std::ranges::any_of(*name, is_control))
      item.error("expected one exact name, such as 'key'");
    names.push_back(*name);
  }
  return names;
}

std::optional<SecretPath> read_secret_path(const Field& field) {
  const auto pattern = field.required_text();
  if (!pattern) return std::nullopt;
  const auto at = pattern->find(secret_slot);
  if (!pattern->starts_with('/') || at == std::string::npos || at != pattern->rfind(secret_slot) ||
      contains(*pattern, placeholder_prefix)) {
    field.error("expected a path that holds {secret} once, as in \"/bot{secret}/**\"");
    return std::nullopt;
  }
  const auto compile = [&](std::string_view secret) {
    return PathSelector::compile(std::string(*pattern).replace(at, secret_slot.size(), secret),
                                 false);
  };
  auto marked = compile(placeholder_prefix);
  auto with_any_secret = compile("?*");
  if (marked && with_any_secret) return SecretPath{std::move(*marked), std::move(*with_any_secret)};
  field.error(marked ? with_any_secret.error() : marked.error());
  return std::nullopt;
}

Places read_places(const Field& field) {
  field.expect_keys({"headers", "cookies", "query", "path"});
  if (!field.is_map()) return {};
  Places places{.cookies = read_names(field["cookies"]), .query = read_names(field["query"])};
  for (const auto& item : field["headers"].one_or_more()) {
    const auto name = item.required_text();
    if (!name) continue;
    check_header(item, *name);
    places.headers.push_back(lowercase(*name));
  }
  for (const auto& item : field["path"].one_or_more()) {
    if (auto path = read_secret_path(item)) places.paths.push_back(std::move(*path));
  }
  return places;
}

Credential read_credential(const Field& field) {
  check_credential_name(field);
  Credential credential{.source = field.source(), .name = std::string(field.key())};
  credential.is_listed = true;
  if (!field.is_map()) {
    field.error("expected a mapping with 'from' and 'endpoints'; no secret is written here");
    return credential;
  }
  field.expect_keys({"from", "endpoints", "inject", "in", "exclusive", "mask"});
  credential.from = read_secret_source(field["from"]);
  for (const auto& item : field["endpoints"].one_or_more())
    credential.bindings.push_back(read_binding(item));
  credential.inject = read_injection(field["inject"]);
  credential.places = read_places(field["in"]);
  credential.exclusive = field["exclusive"].boolean().value_or(false);
  credential.mask = field["mask"].boolean().value_or(true);
  for (const std::string_view key : {"inject", "in"}) {
    if (field[key] && credential.is_aws())
      field[key].error("an AWS credential signs requests, and is never sent");
  }
  return credential;
}

bool is_bound_to(const Endpoint& endpoint, const Grants::value_type& grant) {
  const auto overlaps = [&](const Binding& binding) {
    const Endpoint& place = binding.place;
    return endpoint.fits_port(place.ports.front()) &&
           (endpoint.fits_host(place.host) || place.fits_host(endpoint.host));
  };
  return is_bound_by(endpoint, grant) || std::ranges::any_of(grant.second->bindings, overlaps);
}

void check_endpoint(const Endpoint& endpoint, const Workload& workload, Diagnostics& diagnostics) {
  const std::string& provider = endpoint.credentials.provider;
  bool is_provided = provider.empty();
  for (const auto& grant : workload.credentials) {
    is_provided |= provider == grant.first || provider == grant.second->name;
    if (endpoint.is_inspected() || endpoint.credentials.allow_uninspected ||
        !is_bound_to(endpoint, grant)) {
      continue;
    }
    diagnostics.warn(
        endpoint.source,
        fmt::format("the credential {} is bound to this endpoint, which is not inspected, so {} "
                    "refused; inspect it ('protocol: rest'), or set allow_uninspected_credentials",
                    grant.first, endpoint.is_opaque() ? "connections are" : "its use here is"));
  }
  if (is_provided) return;
  diagnostics.warn(endpoint.source,
                   fmt::format("credential_binding has no effect: the workload '{}' has no "
                               "credential named '{}'",
                               workload.name, provider));
}

}  // namespace

void read_credentials(const Field& field, Settings& settings) {
  for (const auto& member : field.members())
    settings.credentials.push_back(std::make_shared<const Credential>(read_credential(member)));
}

std::shared_ptr<const Credential> read_credential_name(const Field& field, const Grants& listed) {
  const auto name = field.required_text();
  if (!name) return nullptr;
  if (const auto found = listed.find(*name); found != listed.end()) return found->second;
  std::vector<std::string_view> known;
  for (const auto& [other, credential] : listed) known.push_back(other);
  field.error(fmt::format("'credentials' has no '{:.60}'{}", *name, did_you_mean(*name, known)));
  return nullptr;
}

Grants read_grants(const Field& field, const Grants& listed) {
  Grants grants;
  for (const auto& item : field.is_map() ? field.members() : field.one_or_more()) {
    if (field.is_map()) check_credential_name(item);
    if (const auto credential = read_credential_name(item, listed))
      grants.emplace(field.is_map() ? item.key() : credential->name, credential);
  }
  return grants;
}

Grants grant_all(const Settings& settings) {
  Grants grants;
  for (const auto& credential : settings.credentials) {
    if (credential->is_listed) grants.emplace(credential->name, credential);
  }
  return grants;
}

std::shared_ptr<const Credential> add_unlisted_credential(Settings& settings, Source source,
                                                          std::string name, PlainSource from) {
  return settings.credentials.emplace_back(std::make_shared<const Credential>(
      Credential{.source = std::move(source), .name = std::move(name), .from = std::move(from)}));
}

void check_bindings(const Workload& workload, Diagnostics& diagnostics) {
  if (!workload.policy) return;
  for (const Entry& entry : workload.policy->entries()) {
    for (const Endpoint& endpoint : entry.endpoints)
      check_endpoint(endpoint, workload, diagnostics);
  }
}

}  // namespace postern
