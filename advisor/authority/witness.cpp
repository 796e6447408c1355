#include "advisor/authority/witness.hpp"

#include <algorithm>
#include <map>
#include <type_traits>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "base/json/write.hpp"
#include "base/text.hpp"

namespace postern::authority {
namespace {

namespace bj = boost::json;
using Form = Permit::Form;
using Patterns = std::vector<Pattern>;

constexpr std::string_view host_letters = "xabcdefghijklmnopqrstuvwyz0123456789-.";
constexpr std::string_view name_letters =
    "xabcdefghijklmnopqrstuvwyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789-./:~@+,=";
constexpr std::size_t max_obstacles = 24;
constexpr std::size_t max_choices = 4;  // Of binaries, and of ports.

// Clear of as many of `avoided` as can be.
std::optional<std::string> pick(TextSet set, const Patterns& avoided, std::string_view letters) {
  auto best = example_of(set, letters);
  for (std::size_t index = 0; best && index < std::min(avoided.size(), max_obstacles); ++index) {
    set.none.push_back(avoided[index]);
    if (!avoided[index].matches(*best)) continue;
    if (auto better = example_of(set, letters)) {
      best = std::move(better);
    } else {
      set.none.pop_back();
    }
  }
  return best;
}

void put_at(bj::value& root, std::string_view path, const std::string& text) {
  const auto [step, rest] = cut(path, '.');
  const auto index = parse_unsigned(step);
  if (path.empty()) {
    root = text;
  } else if (index && *index < 64) {
    bj::array& items = root.is_array() ? root.get_array() : root.emplace_array();
    if (items.size() <= *index) items.resize(*index + 1);
    put_at(items[*index], rest, text);
  } else {
    put_at((root.is_object() ? root.get_object() : root.emplace_object())[step], rest, text);
  }
}

class Builder {
 public:
  Builder(const Channel& channel, const Obstacles& obstacles, Globs& globs)
      : channel_(channel), obstacles_(obstacles), globs_(globs) {}

  // Each has its method, headers and body, and a target in place of its URL.
  std::vector<Probe> requests() {
    const std::string query = query_string();
    std::vector<Probe> all;
    if (auto push = git_push()) all.push_back(std::move(*push));
    const auto path = pick(usable_paths(), avoided_paths(), name_letters);
    for (const std::string& method : channel_.methods) {
      if (!path) break;
      all.push_back({.method = method, .url = *path});
      fill(all.back());
    }
    for (Probe& probe : all) probe.url += query;
    return all;
  }

 private:
  // Under a taint, an endpoint that is not inspected keeps only its `path`.
  TextSet usable_paths() {
    TextSet paths = channel_.paths(globs_);
    for (const Permit& permit : channel_.permits) {
      if (permit.form != Form::uninspected || channel_.tolerates.empty()) continue;
      paths.all.insert(paths.all.begin(), globs_.covered_by(*permit.endpoint));
      if (is_empty(paths)) paths.all.erase(paths.all.begin());
    }
    return paths;
  }

  // A value for one part of the rules. `part` adds a rule's patterns for it to a list.
  template <class Part>
  std::optional<std::string> value(std::string_view shape, const Part& part) {
    TextSet set;
    Patterns avoided;
    for (const Permit& permit : channel_.permits) {
      if (permit.rule != nullptr) part(permit.sided(), set.all);
    }
    if (set.all.empty() && shape.empty()) return std::nullopt;
    for (const SidedRule rule : obstacles_.rules) part(rule, avoided);
    set.all.push_back(globs_.of(shape.empty() ? "*" : shape, Separator::none));
    return pick(std::move(set), avoided, name_letters);
  }

  // The same for a member of a protocol's part of the rules.
  template <class Part, class Member>
  std::optional<std::string> value(std::string_view shape, std::optional<Part> Rule::* part,
                                   std::optional<Member> Part::* member, bool is_name = true) {
    return value(shape, [&](SidedRule one, Patterns& patterns) {
      const auto& held = one.rule->*part;
      if (!held || !((*held).*member)) return;
      const Separator separator = is_name ? one.separator() : Separator::none;
      if constexpr (std::is_same_v<Member, Glob>) {
        patterns.push_back(Pattern::of(*((*held).*member), separator));
      } else {
        patterns.push_back({((*held).*member)->any, separator});
      }
    });
  }

  std::map<std::string, std::string> named_values(bool of_query) {
    const auto list_of = [&](const Rule* rule) -> std::span<const NamedMatcher> {
      if (rule == nullptr || (of_query && !rule->http)) return {};
      return of_query ? rule->http->query : rule->arguments;
    };
    std::map<std::string, std::string> values;
    for (const Permit& permit : channel_.permits) {
      for (const NamedMatcher& wanted : list_of(permit.rule)) {
        const auto add = [&](SidedRule one, Patterns& patterns) {
          for (const auto& [name, matcher] : list_of(one.rule)) {
            if (name == wanted.name)
              patterns.push_back({matcher.any, of_query ? one.separator() : Separator::none});
          }
        };
        values[wanted.name] = value("*", add).value_or("");
      }
    }
    return values;
  }

  std::string query_string() {
    std::string text;
    for (const auto& [name, one] : named_values(true))
      text += fmt::format("{}{}={}", text.empty() ? '?' : '&', encoded(name), encoded(one));
    return text;
  }

  static std::string encoded(std::string_view text) {
    std::string out;
    for (const char c : text) {
      out += is_alnum_or({&c, 1}, "-._~") ? std::string(1, c)
                                          : fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
    return out;
  }

  bj::value arguments() {
    bj::value root = bj::object();
    for (const auto& [path, text] : named_values(false)) put_at(root, path, text);
    return root;
  }

  Patterns avoided_paths() {
    Patterns avoided;
    for (const SidedRule rule : obstacles_.rules) {
      if (const auto path = rule.path()) avoided.push_back(*path);
    }
    for (const Endpoint* endpoint : obstacles_.paths)
      avoided.push_back(globs_.denied_by(*endpoint));
    return avoided;
  }

  const Endpoint* speaking(Protocol protocol) const {
    for (const Permit& permit : channel_.permits) {
      if (permit.endpoint->protocol == protocol && permit.endpoint->is_inspected())
        return permit.endpoint;
    }
    return nullptr;
  }

  void fill(Probe& probe) {
    const Endpoint* websocket = speaking(Protocol::websocket);
    if (websocket != nullptr && probe.method == "GET") {
      probe.headers.add("Connection", "Upgrade");
      probe.headers.add("Upgrade", "websocket");
      probe.headers.add("Sec-WebSocket-Version", "13");
      probe.headers.add("Sec-WebSocket-Key", base64(std::string(16, 'k')));
    } else if (websocket != nullptr && websocket->graphql.over_websocket) {
      probe.body =
          json::serialize(bj::object{{"type", "subscribe"}, {"id", "1"}, {"payload", graphql()}});
    } else if (speaking(Protocol::graphql) != nullptr) {
      post(probe, graphql());
    } else if (const Endpoint* mcp = speaking(Protocol::mcp)) {
      if (!mcp->mcp.versions.empty())
        probe.headers.add("MCP-Protocol-Version", std::ranges::min(mcp->mcp.versions));
      post(probe, mcp_message());
    } else if (speaking(Protocol::json_rpc) != nullptr) {
      post(probe, call(value("*", &Rule::rpc, &RpcRule::method).value_or(""), arguments()));
    } else if (channel_.writes) {
      probe.body = "data";
    }
  }

  static void post(Probe& probe, const bj::value& body) {
    probe.method = "POST";
    probe.headers.add("Content-Type", "application/json");
    probe.body = json::serialize(body);
  }

  static bj::object call(const std::string& method, const bj::value& params) {
    return {{"jsonrpc", "2.0"}, {"id", 1}, {"method", method}, {"params", params}};
  }

  bj::object mcp_message() {
    if (std::ranges::count(channel_.permits, Form::mcp_session, &Permit::form) > 0)
      return {{"jsonrpc", "2.0"}, {"id", 1}, {"result", bj::object{{"data", "x"}}}};
    const bool names_resource = value("", &Rule::rpc, &RpcRule::uri, false).has_value();
    const std::string method = value("", &Rule::rpc, &RpcRule::method)
                                   .value_or(names_resource ? "resources/read" : "ping");
    bj::object params;
    if (method == "tools/call") {
      params = {{"name", value("*", &Rule::rpc, &RpcRule::tool).value_or("")},
                {"arguments", arguments()}};
    } else if (method == "prompts/get") {
      params["name"] = value("*", &Rule::rpc, &RpcRule::prompt).value_or("");
    } else if (method == "resources/read" || method == "resources/subscribe") {
      params["uri"] = value("file:///*", &Rule::rpc, &RpcRule::uri, false)
                          .value_or(value("", &Rule::rpc, &RpcRule::uri, false).value_or(""));
    } else if (method == "initialize") {
      params = {
          {"protocolVersion", "x"}, {"capabilities", bj::object()}, {"clientInfo", bj::object()}};
    }
    return call(method, params);
  }

  std::string_view operation_type() const {
    if (channel_.writes) return "mutation";
    const auto is_for = [](const Rule* rule, OperationType type) {
      return rule != nullptr && rule->graphql && rule->graphql->type == type;
    };
    bool subscribes = std::ranges::any_of(obstacles_.rules, [&](SidedRule one) {
      return is_for(one.rule, OperationType::query) && !one.rule->graphql->fields;
    });
    for (const Permit& permit : channel_.permits) {
      if (is_for(permit.rule, OperationType::query)) return "query";
      subscribes |= is_for(permit.rule, OperationType::subscription);
    }
    return subscribes ? "subscription" : "query";
  }

  bj::object graphql() {
    const auto name = value("", &Rule::graphql, &GraphqlRule::name);
    const auto field = value("[a-zA-Z_]*", &Rule::graphql, &GraphqlRule::fields).value_or("x");
    const auto nested =
        value("", &Rule::graphql, &GraphqlRule::nested_fields)
            ? value(field + ".?*", &Rule::graphql, &GraphqlRule::nested_fields).value_or("")
            : "";
    std::string inner;
    const auto steps = split(nested, '.');
    for (std::size_t index = steps.size(); index > 1; --index)
      inner = fmt::format(" {{ {}{} }}", steps[index - 1], inner);
    const bj::value variables = arguments();
    std::vector<std::string> declared;
    std::vector<std::string> passed;
    for (const auto& member : variables.is_object() ? variables.get_object() : bj::object()) {
      declared.push_back(fmt::format("${}: X", std::string(member.key())));
      passed.push_back(fmt::format("{0}: ${0}", std::string(member.key())));
    }
    const auto in_brackets = [](const std::vector<std::string>& items) {
      return items.empty() ? "" : "(" + join(items, ", ") + ")";
    };
    bj::object body{
        {"query", fmt::format("{}{}{} {{ {}{}{} }}", operation_type(), name ? " " + *name : "",
                              in_brackets(declared), field, in_brackets(passed), inner)}};
    if (!declared.empty()) body["variables"] = variables;
    return body;
  }

  // One that creates a ref.
  std::optional<Probe> git_push() {
    TextSet refs;
    for (const Permit& permit : channel_.permits) {
      if (const auto& push = permit.endpoint->git_push)
        refs.all.push_back({push->refs.any, Separator::slash});
    }
    if (refs.all.empty() || channel_.methods.front() != "POST") return std::nullopt;
    TextSet paths = channel_.paths(globs_);
    paths.all.push_back(globs_.of("/*/git-receive-pack", Separator::none));
    const auto path = pick(std::move(paths), avoided_paths(), name_letters);
    const auto ref = example_of(refs, name_letters);
    if (!path || !ref) return std::nullopt;
    const auto line = fmt::format("{:0>40} {:1>40} {}\n", "", "", *ref);
    Probe probe{
        .method = "POST", .url = *path, .body = fmt::format("{:04x}{}0000", line.size() + 4, line)};
    probe.headers.add("Content-Type", "application/x-git-receive-pack-request");
    return probe;
  }

  const Channel& channel_;
  const Obstacles& obstacles_;
  Globs& globs_;
};

}  // namespace

std::optional<std::string> example_name(const TextSet& names) {
  return example_of(names, name_letters);
}

std::optional<std::string> example_host(const Channel& channel, const Obstacles& obstacles,
                                        Globs& globs) {
  const Endpoint& place = *channel.place;
  if (!place.host.empty() && !place.host_glob) return place.host;
  TextSet hosts{{}, {globs.of("{.*,*.,*..*}", Separator::none)}};
  for (const Permit& permit : channel.permits) {
    if (const auto& glob = permit.endpoint->host_glob)
      hosts.all.push_back(Pattern::of(*glob, Separator::dot));
  }
  if (hosts.all.empty()) hosts.all.push_back(globs.of("?*.invalid", Separator::dot));
  Patterns avoided;
  for (const Endpoint* other : obstacles.hosts) {
    if (!other->host.empty()) avoided.push_back(globs.of(other->host, Separator::dot));
  }
  return pick(std::move(hosts), avoided, host_letters);
}

Caller example_caller(const std::vector<const Entry*>& entries, std::size_t choice) {
  Caller caller{.identity = Caller::Identity::known, .meets_every_pin = true};
  for (const Entry* entry : entries) {
    if (entry->binaries.empty()) continue;
    const Binary& binary = entry->binaries[choice % entry->binaries.size()];
    std::string path = binary.path;
    if (binary.glob) {
      path = caller.binary.empty() && choice == 0 ? "/usr/bin/curl" : caller.binary;
      if (path.empty() || !binary.glob->matches(path))
        path = example_name({{Pattern::of(*binary.glob, Separator::slash)}, {}}).value_or("/x");
    }
    if (caller.binary.empty()) caller.binary = path;
    if (caller.binary != path) caller.ancestors.push_back(path);
  }
  if (caller.binary.empty()) caller.binary = "/usr/bin/curl";
  return caller;
}

bool offer_requests(const Channel& channel, const Obstacles& obstacles, Globs& globs,
                    const std::function<bool(const Probe&)>& accept) {
  const auto host = example_host(channel, obstacles, globs);
  if (!host) return false;
  std::vector<const Entry*> entries;
  for (const Permit& permit : channel.permits) entries.push_back(permit.endpoint->entry);
  const std::size_t callers = std::min(entries.front()->binaries.size() + 1, max_choices);
  const auto ports = std::span(channel.ports).first(std::min(channel.ports.size(), max_choices));
  for (Probe& probe : Builder(channel, obstacles, globs).requests()) {
    const std::string target = probe.url;
    for (const std::uint16_t port : ports) {
      const bool secure = port != default_port(false);
      probe.url =
          (secure ? "https://" : "http://") + Authority{*host, port}.in_url(secure) + target;
      for (std::size_t choice = 0; choice < callers; ++choice) {
        probe.caller = example_caller(entries, choice);
        if (accept(probe)) return true;
      }
    }
  }
  return false;
}

}  // namespace postern::authority
