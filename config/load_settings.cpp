#include "config/load_settings.hpp"

#include <cstdlib>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/approvals.hpp"
#include "config/authorizer.hpp"
#include "config/capsule.hpp"
#include "config/ceiling.hpp"
#include "config/field.hpp"
#include "config/known_hosts.hpp"
#include "config/quota.hpp"
#include "config/read_credentials.hpp"
#include "config/read_destination.hpp"
#include "config/read_inference.hpp"
#include "config/read_workloads.hpp"
#include "config/sandbox.hpp"
#include "config/store.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> read_paths(const Field& field) {
  std::vector<fs::path> paths;
  for (const auto& item : field.one_or_more()) {
    if (item.required_text()) paths.push_back(item.path().value_or(""));
  }
  return paths;
}

// ADDRESS:PORT, with :PORT for every address and a bare port for loopback.
std::optional<SocketAddress> parse_socket_address(std::string text,
                                                  std::optional<std::uint16_t> usual_port) {
  if (parse_unsigned(text)) text = "127.0.0.1:" + text;
  if (text.starts_with(':') && parse_unsigned(text.substr(1))) text = "0.0.0.0" + text;
  if (const auto bare = IpAddress::parse(text); bare && usual_port)
    return SocketAddress{*bare, *usual_port};
  const auto authority = Authority::parse(text, 0);
  if (!authority || !contains(text, ":") || text.ends_with(']')) return std::nullopt;
  const auto ip = IpAddress::parse(authority->host == "localhost" ? "127.0.0.1" : authority->host);
  return ip ? std::optional(SocketAddress{*ip, authority->port}) : std::nullopt;
}

std::vector<SocketAddress> read_addresses(const Field& field,
                                          std::optional<std::uint16_t> usual_port = {}) {
  std::vector<SocketAddress> addresses;
  for (const auto& item : field.one_or_more()) {
    const auto text = item.required_text();
    if (!text || iequals(*text, "off") || iequals(*text, "false")) continue;
    if (const auto address = parse_socket_address(*text, usual_port)) {
      addresses.push_back(*address);
    } else {
      item.error(
          fmt::format("expected an address and port, such as 127.0.0.1:3128 or [::1]:3128, or "
                      "'off', not '{:.60}'",
                      *text));
    }
  }
  return addresses;
}

void pin_host(const Field& field, std::string_view name, std::string_view place,
              Settings& settings) {
  const auto host = canonical_host(name);
  const auto bare = IpAddress::parse(place);
  const auto target = bare ? Authority{bare->text()} : Authority::parse(place, 0);
  if (host && target) {
    settings.upstream.hosts[*host] = *target;
  } else {
    field.error(
        "expected a name with its address, such as api.internal=10.0.0.5 or "
        "api.internal=127.0.0.1:8000");
  }
}

void read_hosts(const Field& field, Settings& settings) {
  if (field.is_map()) {
    for (const auto& item : field.members())
      pin_host(item, item.key(), item.text().value_or(""), settings);
    return;
  }
  for (const auto& item : field.one_or_more()) {
    const auto text = item.text().value_or("");
    pin_host(item, cut(text, '=').first, cut(text, '=').second, settings);
  }
}

void read_proxy(const Field& field, Settings& settings) {
  const auto text = field.text().value_or("");
  const auto url = Url::parse(text);
  const auto place = url ? url->authority : "";
  const auto at = place.rfind('@');
  const bool has_user = at != std::string_view::npos;
  const auto authority = Authority::parse(has_user ? place.substr(at + 1) : place, 80);
  const auto user = percent_decode(has_user ? place.substr(0, at) : "");
  if (!url || url->secure || url->target != "/" || !authority || !user) {
    field.error("expected http://HOST:PORT or http://USER:PASSWORD@HOST:PORT");
    return;
  }
  settings.upstream.proxy = {*authority, has_user ? "Basic " + base64(*user) : ""};
}

void read_ca(const Field& field, Settings& settings) {
  field.expect_keys({"cert", "key", "overlap"});
  if (!field.is_map()) return;
  if (const Field overlap = field["overlap"]) {
    const bool is_off = list_has("off, false, 0, 0s", overlap.text().value_or("off"));
    settings.ca_overlap = is_off ? Duration() : overlap.duration().value_or(Duration());
    if (field.members().size() == 1) return;
  }
  const bool has_cert = field["cert"].required_text().has_value();
  const bool has_key = field["key"].required_text().has_value();
  if (has_cert && has_key)
    settings.ca = {field["cert"].path().value_or(""), field["key"].path().value_or("")};
}

void read_identity(const Field& field, Settings& settings) {
  using enum IdentityMode;
  settings.identity = field
                          .keyword<IdentityMode>(
                              {{"auto", automatic}, {"ebpf", ebpf}, {"proc", proc}, {"off", off}})
                          .value_or(automatic);
}

void read_search_suffixes(const Field& field, Settings& settings) {
  auto& suffixes = settings.dns_search.emplace();
  for (const auto& item : field.one_or_more()) {
    const auto text = item.required_text();
    if (!text || iequals(*text, "off")) continue;
    if (auto suffix = canonical_host(*text)) {
      suffixes.push_back(std::move(*suffix));
    } else {
      item.error(fmt::format("expected a domain, such as svc.cluster.local, or 'off', not '{:.60}'",
                             *text));
    }
  }
}

void read_audit_log(const Field& field, Settings& settings) {
  const auto text = field.text();
  if (text) settings.audit_log = *text == "-" ? "-" : field.path().value_or("").string();
}

void read_workload_name(const Field& field, Settings& settings) {
  const auto name = field.required_text();
  if (!name) return;
  check_workload_name(field, *name);
  settings.workload_name = *name;
}

// The downward API sets these in a sidecar.
void read_pod(Settings& settings) {
  const char* pod = secure_getenv("POSTERN_POD");
  const char* space = secure_getenv("POSTERN_NAMESPACE");
  if (pod != nullptr) settings.pod = pod;
  if (space != nullptr) settings.pod_namespace = space;
  if (!settings.pod_namespace.empty()) settings.workload_name = settings.pod_namespace;
}

struct Key {
  std::string_view section;
  std::string_view name;
  std::string_view flag;
  void (*read)(const Field&, Settings&);
  bool flag_adds = false;  // To the key's list, which it otherwise replaces.
};

constexpr auto keys = std::to_array<Key>({
    {"", "policy", "--policy", [](const Field& f, Settings& s) { s.policy = read_paths(f); }},
    {"", "ceiling", "", [](const Field& f, Settings& s) { s.ceiling = read_paths(f); }},
    {"", "state_dir", "--state-dir",
     [](const Field& f, Settings& s) { s.state_dir = f.path().value_or(""); }},
    {"", "learn", "", [](const Field& f, Settings& s) { s.learn |= f.boolean().value_or(false); }},
    {"", "identity", "--identity", read_identity},
    {"", "cgroup", "--cgroup",
     [](const Field& f, Settings& s) { s.cgroup = f.path().value_or(""); }},
    {"", "ca", "", read_ca},
    // Before the keys that name credentials.
    {"", "credentials", "", read_credentials},
    {"", "inference", "", read_inference},
    {"", "network", "--network", read_networks},
    {"", "workload_name", "", read_workload_name},
    {"", "workloads", "", read_workloads},
    {"", "quotas", "", [](const Field& f, Settings& s) { s.quotas = read_quotas(f); }},
    {"", "store", "", read_store},
    {"", "approvals", "", read_approvals},
    {"", "one_party_hosts", "", check_one_party_hosts},
    {"", "audit_log", "--audit-log", read_audit_log},
    {"", "audit_required", "",
     [](const Field& f, Settings& s) { s.audit_required = f.boolean().value_or(false); }},
    {"", "watch", "", [](const Field& f, Settings& s) { s.watch = f.boolean().value_or(true); }},
    {"", "workers", "--workers",
     [](const Field& f, Settings& s) {
       s.workers = static_cast<unsigned>(f.integer(1, 1024).value_or(0));
     }},
    {"", "limits", "", [](const Field& f, Settings& s) { read_limits(f, s.limits); }},
    {"", "authorizers", "", read_authorizers},  // After `limits`.
    {"listen", "explicit", "--listen",
     [](const Field& f, Settings& s) { s.listen.explicit_proxy = read_addresses(f); }},
    {"listen", "transparent", "--transparent",
     [](const Field& f, Settings& s) { s.listen.transparent = read_addresses(f); }},
    {"listen", "dns", "--dns",
     [](const Field& f, Settings& s) { s.listen.dns = read_addresses(f); }},
    {"dns", "search", "", read_search_suffixes},
    {"listen", "admin", "--admin",
     [](const Field& f, Settings& s) { s.listen.admin = read_addresses(f); }},
    {"upstream", "ca", "--upstream-ca",
     [](const Field& f, Settings& s) { s.upstream.ca = read_paths(f); }},
    {"upstream", "hosts", "--host", read_hosts},
    {"upstream", "proxy", "", read_proxy},
    {"upstream", "no_proxy", "",
     [](const Field& f, Settings& s) { s.upstream.no_proxy = read_host_patterns(f); }},
    {"upstream", "resolvers", "",
     [](const Field& f, Settings& s) { s.upstream.resolvers = read_addresses(f, 53); }},
    {"sandbox", "read", "--read", read_sandbox_read, true},
    {"sandbox", "write", "--write", read_sandbox_write, true},
    {"sandbox", "env", "--env", read_sandbox_env, true},
    {"sandbox", "hide", "--hide", read_sandbox_hide, true},
    {"sandbox", "publish", "--publish", read_sandbox_publish, true},
    {"sandbox", "host_ports", "--host-port", read_sandbox_host_ports, true},
    {"sandbox", "backend", "--backend", read_sandbox_backend},
    {"sandbox", "image", "--image", read_sandbox_image},
    {"sandbox", "kernel", "--kernel", read_sandbox_kernel},
    {"sandbox", "memory", "--memory", read_sandbox_memory},
    {"sandbox", "pids", "--pids", read_sandbox_pids},
    {"sandbox", "cpus", "--cpus", read_sandbox_cpus},
    {"sandbox", "checkpoint", "--checkpoint", read_sandbox_checkpoint},
});

// All other keys need a restart.
bool is_reloaded(std::string_view name) {
  return list_has(
      "policy, ceiling, workloads, credentials, inference, quotas, authorizers, approvals, ca, "
      "learn, watch, one_party_hosts, sandbox.publish, sandbox.host_ports",
      name);
}

void expect_section(const Field& field, std::string_view section) {
  std::vector<std::string_view> known;
  for (const Key& key : keys) {
    if (key.section == section) {
      known.push_back(key.name);
    } else if (section.empty() &&
               std::find(known.begin(), known.end(), key.section) == known.end()) {
      known.push_back(key.section);
      expect_section(field[key.section], key.section);
    }
  }
  field.expect_keys(known);
}

Field field_of(const Key& key, const Field& root) {
  return key.section.empty() ? root[key.name] : root[key.section][key.name];
}

void read_document(const YamlDocument& document, const Flags& flags, Settings& settings,
                   Diagnostics& diagnostics) {
  const Field root(document, diagnostics);
  expect_section(root, "");
  check_ceiling_is_named(root["ceiling"]);
  for (const Key& key : keys) {
    const auto name = fmt::format("{}{}{}", key.section, key.section.empty() ? "" : ".", key.name);
    Field field = field_of(key, root);
    const Field first = field_of(key, Field(*settings.first_document, diagnostics));
    const bool is_overridden = flags.contains(key.flag) && !key.flag_adds;
    if (!is_reloaded(name) && field.fingerprint() != first.fingerprint()) {
      if (Settings unused; field) key.read(field, unused);
      if (!is_overridden) settings.awaiting_restart.push_back(name);
      field = first;
    }
    if (!field) continue;
    key.read(field, settings);
    if (!is_overridden) settings.fingerprints[name] = field.fingerprint();
  }
}

void read_flag(const Key& key, const std::vector<std::string>& values, Settings& settings,
               Diagnostics& diagnostics) {
  YamlDocument document{.source = source_named(std::string(key.flag))};
  YamlNode list{.kind = YamlNode::Kind::list, .line = 0};
  for (const auto& value : values) {
    list.items.push_back(&document.nodes.emplace_back(
        YamlNode{.kind = YamlNode::Kind::scalar, .line = 0, .text = value}));
  }
  document.root = values.size() == 1 ? list.items.front() : &list;
  const Field field(document, diagnostics);
  if (field) {
    key.read(field, settings);
  } else {
    field.error("a value is required");
  }
}

fs::path default_state_dir() {
  const char* state = secure_getenv("XDG_STATE_HOME");
  const char* home = secure_getenv("HOME");
  if (state != nullptr && state[0] == '/') return fs::path(state) / "postern";
  return home != nullptr && home[0] == '/' ? fs::path(home) / ".local/state/postern"
                                           : "/var/lib/postern";
}

}  // namespace

Settings load_settings(const Flags& flags, Diagnostics& diagnostics, const Settings* running) {
  const IpAddress loopback = IpAddress::parse("127.0.0.1").value_or(IpAddress{});
  Settings settings{.state_dir = default_state_dir(),
                    .listen = {.explicit_proxy = {{loopback, 3128}}, .admin = {{loopback, 9901}}}};
  settings.learn = flags.contains("--learn");
  read_pod(settings);
  if (running != nullptr) settings.run = running->run;
  if (const auto project = flags.find("--project"); project != flags.end())
    settings.project = project->second.back();
  if (const auto config = flags.find("--config");
      config != flags.end() && !config->second.empty()) {
    if (const std::shared_ptr document = read_yaml_file(config->second.back(), diagnostics)) {
      settings.first_document = running == nullptr ? document : running->first_document;
      read_document(*document, flags, settings, diagnostics);
    }
  }
  for (const Key& key : keys) {
    const auto given = flags.find(key.flag);
    if (given != flags.end() && !given->second.empty())
      read_flag(key, given->second, settings, diagnostics);
  }
  if (flags.contains("--no-policy")) settings.policy.clear();
  if (const auto capsule = flags.find("--capsule"); capsule != flags.end())
    load_capsule(capsule->second.back(), settings, diagnostics);
  settle_routes(flags, settings, diagnostics);
  return settings;
}

}  // namespace postern
