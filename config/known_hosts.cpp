#include "config/known_hosts.hpp"

#include <map>
#include <stdexcept>
#include <string>

#include "config/read_destination.hpp"

namespace postern {

std::map<std::string_view, std::string_view> embedded_hosts();

namespace {

std::map<std::string, HostUse, std::less<>> load_known_hosts() {
  std::map<std::string, HostUse, std::less<>> hosts;
  Diagnostics diagnostics;
  for (const auto& [name, text] : embedded_hosts()) {
    const auto document = parse_yaml(text, source_named(std::string(name) + ".yaml"), diagnostics);
    if (!document) break;
    const Field root(*document, diagnostics);
    root.expect_keys({"shared", "downloads"});
    for (const auto& item : root["downloads"].items())
      hosts[item.required_text().value_or("")] = HostUse::downloads;
    for (const auto& item : root["shared"].items())
      hosts[item.required_text().value_or("")] = HostUse::shared;
  }
  if (diagnostics.errors() > 0) throw std::runtime_error(diagnostics.sorted().front().text());
  return hosts;
}

}  // namespace

HostUse use_of_host(std::string_view host) {
  static const auto hosts = load_known_hosts();
  const auto found = hosts.find(host);
  return found == hosts.end() ? HostUse::unknown : found->second;
}

void check_one_party_hosts(const Field& field, Settings& /*settings*/) {
  read_host_patterns(field);
  for (const auto& item : field.items()) {
    const std::string text = item.text().value_or("");
    if (text.find_first_of("/:") != std::string::npos && !IpAddress::parse(text))
      item.error("expected a host, such as crm.example.test, with no scheme, port or path");
  }
}

Matcher one_party_hosts(const Snapshot& snapshot) {
  const auto config = snapshot.flags.find("--config");
  if (config == snapshot.flags.end() || config->second.empty()) return {};
  Diagnostics diagnostics;
  diagnostics.stand_ins() = snapshot.texts;
  const auto document = read_yaml_file(config->second.back(), diagnostics);
  if (!document) return {};
  return read_host_patterns(Field(*document, diagnostics)["one_party_hosts"]);
}

}  // namespace postern
