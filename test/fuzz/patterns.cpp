// Targets, hosts and globs, and the policy files that hold them.
#include <algorithm>
#include <filesystem>
#include <set>

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include "advisor/offline.hpp"
#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "config/load_policy.hpp"
#include "filters/http/escape.hpp"
#include "test/fuzz/passage.hpp"

namespace postern::fuzz {
namespace {

void check_query_reading(std::string_view query) {
  std::size_t owners = 0;
  for (const auto pair : split(query, '&')) {
    if (percent_decode_leniently(cut(pair, '=').first) != "owner") continue;
    require_equal(percent_decode_leniently(cut(pair, '=').second), "acme", "each owner is allowed");
    ++owners;
  }
  require(owners > 0, "the query has the parameter that its rule asks for");
}

void check_target(std::string_view text) {
  static const auto snapshot = snapshot_of(R"(
  - protocol: rest
    rules: [allow: {method: GET, path: /open/**}, allow: {method: GET, path: /find, query: {owner: acme}}]
    deny_rules: [{path: /open/key/**}])");
  if (const auto target = Target::parse(text);
      target && target->path.size() <= Target::max_path_length) {
    const auto again = Target::parse(target->path);
    require(again && !again->is_ambiguous && !again->literal_path, "a canonical path is plain");
    require_equal(again->path, target->path, "canonicalising twice changes nothing");
  }

  const auto get = [](std::string_view target) { return Sent{{{}, "GET", std::string(target)}}; };
  const Passage passage(snapshot, get(text));
  if (!passage.is_allowed()) return;
  const std::string& forwarded = passage.forwarded_head().target;
  for (const std::string& path : paths_read_in(forwarded)) {
    if (path == "/find") {
      check_query_reading(cut(forwarded, '?').second);
    } else {
      require(path.starts_with("/open/") && !path.starts_with("/open/key/"),
              "every origin reads a path that is allowed");
    }
  }
  if (forwarded.size() > Target::max_path_length) return;
  const Passage again(snapshot, get(forwarded));
  require_equal(again.outcome(), passage.outcome(), "what is forwarded is what was judged");
  require_equal(again.forwarded_head().target, forwarded, "forwarding twice changes nothing");
}

void check_host(std::string_view text) {
  if (const auto host = canonical_host(text)) {
    require(canonical_host(*host) == host, "canonicalising twice changes nothing");
    in_addr unused{};
    require(IpAddress::parse(*host) || inet_aton(host->c_str(), &unused) == 0,
            "no resolver takes a name for an address");
  }
  if (const auto authority = Authority::parse(text, 443))
    require(Authority::parse(authority->text(), 80) == authority, "an authority survives printing");
  if (const auto range = IpRange::parse(text))
    require(IpRange::parse(range->text()) == range, "a range survives printing");

  const std::string raw = json_string(text);
  require(json::Document::parse(raw) && printable(raw) == raw, "JSON is safe on a terminal");
  const std::string quoted = json_string(printable(text));
  const auto document = json::Document::parse(quoted);
  require(document && document->root().text() == printable(text), "text stays text in a log");
}

// The table in docs/reference/policy.md, read as simply as can be. An atom is a run of stars, a
// class, an escape or a byte.
class NaiveGlob {
 public:
  using Atoms = std::vector<std::string_view>;

  NaiveGlob(std::string_view pattern, Separator separator)
      : separator_(separator), choices_(take_choices(pattern, "")) {}

  bool matches(std::string_view text) const {
    return std::ranges::any_of(choices_, [&](const Atoms& atoms) { return matches(atoms, text); });
  }

 private:
  static std::vector<Atoms> take_choices(std::string_view& rest, std::string_view stops) {
    std::vector<Atoms> choices(1);
    while (!rest.empty() && !contains(stops, rest.substr(0, 1))) {
      const auto options =
          rest[0] == '{' ? take_options(rest) : std::vector(1, Atoms{take_atom(rest)});
      for (const Atoms& start : std::exchange(choices, {})) {
        for (const Atoms& option : options)
          std::ranges::copy(option, std::back_inserter(choices.emplace_back(start)));
      }
    }
    return choices;
  }

  static std::vector<Atoms> take_options(std::string_view& rest) {
    std::vector<Atoms> options;
    while (rest[0] != '}') {
      rest.remove_prefix(1);
      for (const Atoms& option : take_choices(rest, ",}")) {
        if (!option.empty()) options.push_back(option);
      }
    }
    rest.remove_prefix(1);
    return options.empty() ? std::vector<Atoms>(1) : options;
  }

  static std::string_view take_atom(std::string_view& rest) {
    std::size_t size = rest[0] == '\\' ? 2 : 1;
    if (rest[0] == '*') size = rest.find_first_not_of('*');
    if (rest[0] == '[') size = rest.find(']', rest[1] == '!' || rest[1] == '^' ? 3 : 2) + 1;
    const auto atom = rest.substr(0, size);
    rest.remove_prefix(atom.size());
    return atom;
  }

  bool is_separator(std::string_view text) const {
    return separator_ != Separator::none && text.size() == 1 && Separator{text[0]} == separator_;
  }

  bool fits(std::string_view atom, char c) const {
    if (atom[0] == '?' || atom[0] == '*') return !is_separator({&c, 1});
    if (atom[0] != '[') return atom.back() == c;
    const bool is_negated = atom[1] == '!' || atom[1] == '^';
    const std::string_view byte(&c, 1);
    for (auto rest = atom.substr(is_negated ? 2 : 1); rest.size() > 1;) {
      const std::size_t size = rest.size() > 3 && rest[1] == '-' ? 3 : 1;
      if (rest.substr(0, 1) <= byte && byte <= rest.substr(size - 1, 1)) return !is_negated;
      rest.remove_prefix(size);
    }
    return is_negated;
  }

  // reached[i][n] says whether the first i atoms can match the first n bytes.
  bool matches(const Atoms& atoms, std::string_view text) const {
    std::vector reached(atoms.size() + 1, std::vector<char>(text.size() + 1));
    reached[0][0] = true;
    for (std::size_t i = 0; i < atoms.size(); ++i) {
      const bool is_last = i + 1 == atoms.size();
      const bool crosses = atoms[i] == "**" && (i == 0 || is_separator(unescaped(atoms[i - 1]))) &&
                           (is_last || is_separator(atoms[i + 1]));
      const bool repeats = atoms[i][0] == '*';
      for (std::size_t n = 0; n <= text.size(); ++n) {
        if (reached[i][n] && repeats) reached[i + 1][n] = true;
        if (reached[i][n] && crosses && !is_last && separator_ == Separator::slash)
          reached[i + 2][n] = true;
        if (n < text.size() && reached[repeats ? i + 1 : i][n] &&
            (crosses || fits(atoms[i], text[n])))
          reached[i + 1][n + 1] = true;
      }
    }
    return reached.back().back();
  }

  static std::string_view unescaped(std::string_view atom) {
    return atom.substr(atom[0] == '\\' ? 1 : 0);
  }

  Separator separator_;
  std::vector<Atoms> choices_;
};

// A line each: the separator, a text, and two globs.
void check_globs(std::string_view input) {
  const auto lines = split(input, '\n');
  // Comparing two globs multiplies their choices.
  if (lines.size() < 4 || input.size() > 160 || std::ranges::count(input, ',') > 8) return;
  const Separator separator = lines[0] == "/"   ? Separator::slash
                              : lines[0] == "." ? Separator::dot
                                                : Separator::none;
  const std::string_view text = lines[1];
  const auto one = Glob::compile(lines[2], separator);
  const auto other = Glob::compile(lines[3], separator);
  if (!one) return;
  const bool matches = one->matches(text);
  require(matches == NaiveGlob(lines[2], separator).matches(text), "a naive matcher agrees");
  require(matches == one->intersects(Glob::literal(text)), "a glob meets just what it matches");
  if (matches && other && other->matches(text))
    require(one->intersects(*other) && other->intersects(*one), "globs that share a text meet");
}

const FuzzTarget targets("targets", [](std::string_view input) {
  const auto [kind, rest] = cut(input, ' ');
  if (kind == "glob") return check_globs(rest);
  if (kind == "host") return check_host(rest);
  check_target(input);
});

// Through a file, since only the reader of files knows about encodings and line ends.
std::shared_ptr<const Policy> load(std::string_view text) {
  const Descriptor file(memfd_create("policy", 0));
  require(write(file.get(), text.data(), text.size()) == std::ssize(text), "the file is written");
  const std::filesystem::path path = fmt::format("/proc/self/fd/{}", file.get());
  Diagnostics diagnostics;
  auto policy = load_policy({&path, 1}, diagnostics);
  require((policy == nullptr) == (diagnostics.errors() > 0), "a refused file gets a message");
  for (const Diagnostic& problem : diagnostics.sorted()) {
    const std::string line = problem.text();
    require_equal(printable(line), line, "a message is one line of plain text");
  }
  return policy;
}

// Hosts that the endpoints' patterns are likely to fit, or nearly.
std::set<std::string> hosts_like(const std::vector<const Endpoint*>& endpoints) {
  std::set<std::string> hosts;
  for (const Endpoint* endpoint : endpoints) {
    for (const auto filling : {"a", "a.b", ""}) {
      std::string host = replaced(replaced(endpoint->host, "**", "*"), "*", filling);
      std::erase_if(host, [](char c) { return contains("[]{}\\?!^,", {&c, 1}); });
      if (auto canonical = canonical_host(host)) hosts.insert(std::move(*canonical));
    }
  }
  return hosts;
}

// Endpoints that serve one connection, in a policy that was accepted.
void check_agreement(const Endpoint& one, const Endpoint& other) {
  if (std::ranges::none_of(one.ports, [&](auto port) { return other.fits_port(port); })) return;
  require(one.skip_tls == other.skip_tls && one.allowed_ips == other.allowed_ips,
          "endpoints that share a host agree on the connection");
  const std::string path = replaced(one.path.pattern(), "*", "a");
  if (one.is_inspected() && other.is_inspected() && one.path.rank() == other.path.rank() &&
      one.path.selects(path) && other.path.selects(path)) {
    require(one.protocol == other.protocol && one.enforcement == other.enforcement,
            "endpoints that tie for a path agree on how it is judged");
  }
}

void check_index(const std::shared_ptr<const Policy>& policy) {
  std::vector<const Endpoint*> endpoints;
  for (const Entry& entry : policy->entries()) {
    for (const Endpoint& endpoint : entry.endpoints) endpoints.push_back(&endpoint);
  }
  const auto snapshot = std::make_shared<Snapshot>();
  snapshot->settings.identity = IdentityMode::off;
  const Workload workload{{}, policy};
  for (const std::string& host : hosts_like(endpoints)) {
    auto fitting = endpoints;
    std::erase_if(fitting, [&](const Endpoint* endpoint) { return !endpoint->fits_host(host); });
    require(std::ranges::is_permutation(policy->index().find(host), fitting),
            "the index finds what a search of every endpoint finds");
    for (const Endpoint* one : fitting) {
      for (const Endpoint* other : fitting) check_agreement(*one, *other);
    }
    const Probe probe{.url = "https://" + Authority{host, 443}.text()};
    const auto outcome = decide_offline(snapshot, workload, probe);
    require(outcome && (!fitting.empty() || outcome->info.decision() == Decision::deny),
            "a host that no endpoint names is denied");
  }
}

std::string fingerprints_of(const std::shared_ptr<const Policy>& policy) {
  if (!policy) return "refused";
  std::string all;
  for (const Entry& entry : policy->entries()) all += fmt::format("{} ", entry.fingerprint);
  return all;
}

const FuzzTarget policy("policy", [](std::string_view input) {
  const auto loaded = load(input);
  if (!loaded) return;
  check_index(loaded);
  if (contains(input, "\r") || input.starts_with("\uFEFF")) return;
  require_equal(fingerprints_of(load("\uFEFF" + replaced(input, "\n", "\r\n"))),
                fingerprints_of(loaded), "a file that was saved on Windows says the same");
});

}  // namespace
}  // namespace postern::fuzz
