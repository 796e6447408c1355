#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "config/load_policy.hpp"
#include "policy/admission.hpp"
#include "policy/overlap.hpp"
#include "test/unit/property.hpp"

namespace postern {
namespace {

using Texts = std::vector<std::string>;

IpAddress ip(std::string_view text) { return IpAddress::parse(text).value(); }

TEST(Host, HasOneCanonicalForm) {
  EXPECT_EQ(canonical_host("API.Example.test."), "api.example.test");
  EXPECT_EQ(canonical_host("_srv.1a"), "_srv.1a");
  EXPECT_EQ(canonical_host("2001:DB8:0::1"), "2001:db8::1");
  EXPECT_EQ(canonical_host("::ffff:192.0.2.1"), "192.0.2.1");
}

TEST(Host, RefusesWhatAResolverMightReadDifferently) {
  for (const auto& text : Texts{"", ".", "a..", "a..b", ".a", "127.1", "2130706433", "0x7f000001",
                                "0177.0.0.1", "a.0X1", std::string("a\0.b", 4), "a b", "a@b", "*.a",
                                "b\xc3\xbc.test", "fe80::1%eth0", std::string(64, 'a') + ".test"})
    EXPECT_EQ(canonical_host(text), std::nullopt) << text;
}

TEST(Host, AnAuthorityIsAHostAndPerhapsAPort) {
  EXPECT_EQ(Authority::parse("A.test", 443).value().text(), "a.test:443");
  EXPECT_EQ(Authority::parse("[2001:DB8::1]:8", 443).value().text(), "[2001:db8::1]:8");
  for (const auto* text : {"a:", "a:65536", "a:+1", "a:1:2", "[a.test]", "[::1", "[::1]x", "::1"})
    EXPECT_FALSE(Authority::parse(text, 443)) << text;
}

TEST(Address, ClassesCoverEverySpecialRangeAndEmbeddedIpv4) {
  using enum AddressClass;
  const std::vector<std::pair<AddressClass, Texts>> rows{
      {forbidden,
       {"127.0.0.1", "127.255.255.255", "0.0.0.0", "169.254.0.1", "::", "::1", "fe80::1", "febf::1",
        "::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::127.0.0.1", "64:ff9b:1::169.254.0.1",
        "2002:7f00:1::"}},
      {private_use, {"10.0.0.0",          "172.16.0.0",        "172.31.255.255",
                     "192.168.1.1",       "100.64.0.0",        "100.127.255.255",
                     "192.0.0.1",         "198.19.255.255",    "192.0.2.1",
                     "198.51.100.1",      "203.0.113.1",       "224.0.0.1",
                     "255.255.255.255",   "fc00::1",           "fdff::1",
                     "::ffff:10.0.0.1",   "64:ff9b::10.0.0.1", "64:ff9b:1::11.0.0.1",
                     "64:ff9b:1:ffff::1", "2002:a00:1::"}},
      {public_use,
       {"9.255.255.255", "11.0.0.0", "172.15.255.255", "172.32.0.0", "100.63.255.255",
        "100.128.0.0", "198.20.0.0", "2600::1", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1"}}};
  for (const auto& [kind, texts] : rows) {
    for (const auto& text : texts) EXPECT_EQ(classify(ip(text)), kind) << text;
  }
}

TEST(Address, ARangeIsMaskedAndBounded) {
  const auto range = IpRange::parse("10.1.2.3/15").value();
  EXPECT_EQ(range.text(), "10.0.0.0/15");
  EXPECT_TRUE(range.contains(ip("::ffff:10.1.255.255")));
  EXPECT_FALSE(range.contains(ip("10.2.0.0")));
  for (const auto* text : {"10.0.0.0/33", "::/129", "10.0.0.0/", "10.0.0/8", "10.0.0.0/-1"})
    EXPECT_FALSE(IpRange::parse(text)) << text;
  for (const auto* text : {"0.0.0.0/0", "::/0", "169.0.0.0/8"})
    EXPECT_TRUE(touches_forbidden(IpRange::parse(text).value())) << text;
}

// Whether a policy with this one endpoint lets the authority lead to the address.
bool may_reach(std::string_view endpoint, std::string_view place, std::string_view address) {
  Diagnostics diagnostics;
  const auto policy = parse_policy(
      fmt::format("network_policies: {{a: {{binaries: ['/**'], endpoints: [{{ports: [443, 6443], "
                  "{}}}]}}}}",
                  endpoint),
      diagnostics);
  if (!policy) throw std::runtime_error(diagnostics.sorted().front().text());
  const auto authority = Authority::parse(place, 443).value();
  const auto rule = must(admit(*policy, {}, authority)).addresses;
  return !rule.check_unresolved(authority) && !rule.check(authority, ip(address));
}

TEST(AddressRule, DependsOnHowThePolicyNamesTheHost) {
  EXPECT_TRUE(may_reach("host: a.b.test", "a.b.test", "10.0.0.1"));
  EXPECT_FALSE(may_reach("host: a.b.test", "a.b.test", "127.0.0.1"));
  EXPECT_FALSE(may_reach("host: a.b.test", "a.b.test:6443", "11.0.0.1"));
  EXPECT_TRUE(may_reach("host: 10.0.0.1", "10.0.0.1", "10.0.0.1"));
  EXPECT_FALSE(may_reach("host: 127.0.0.1", "127.0.0.1", "127.0.0.1"));

  EXPECT_TRUE(may_reach("host: '*.b.test'", "a.b.test:6443", "11.0.0.1"));
  EXPECT_FALSE(may_reach("host: '*.b.test'", "a.b.test", "100.64.0.1"));

  EXPECT_TRUE(may_reach("allowed_ips: [10.0.0.0/24]", "a.b.test", "10.0.0.1"));
  EXPECT_FALSE(may_reach("allowed_ips: [10.0.0.0/24]", "a.b.test:6443", "10.0.0.1"));
  EXPECT_FALSE(may_reach("host: a.b.test, allowed_ips: [10.0.0.0/24]", "a.b.test", "11.0.0.1"));
}

TEST(AddressRule, AHostAliasMayBeLinkLocalButNeverTheMetadataService) {
  EXPECT_TRUE(may_reach("host: host.docker.internal", "host.docker.internal", "169.254.1.2"));
  EXPECT_FALSE(may_reach("host: host.docker.internal", "host.docker.internal", "169.254.169.254"));
  EXPECT_FALSE(may_reach("host: a.b.test", "a.b.test", "169.254.1.2"));
}

Endpoint endpoint_for(const std::string& host, const std::string& path = "") {
  Endpoint endpoint{.host = host, .ports = {443}, .protocol = Protocol::rest};
  if (host.find('*') != std::string::npos)
    endpoint.host_glob = must(Glob::compile(host, Separator::dot));
  endpoint.path = must(PathSelector::compile(path, false));
  return endpoint;
}

std::string any_host_pattern() {
  if (below(16) == 15) return "";
  return one_of({"a", "ab", "b", "*", "**", "a*", "ab*", "*b", "a*b", "{a,b}*"}) +
         one_of({".a", ".b", ".*"}) + run_of({".a", ".b", ".*"}, 1) + ".test";
}

bool share_a_host(const Endpoint& a, const Endpoint& b) {
  const auto as_glob = [](const Endpoint& one) {
    return must(Glob::compile(one.host.empty() ? "**" : one.host, Separator::dot));
  };
  return as_glob(a).intersects(as_glob(b));
}

Policy policy_of(std::vector<Endpoint> endpoints) {
  PolicyParts parts;
  parts.entries.push_back({.endpoints = std::move(endpoints)});
  return Policy(std::move(parts));
}

TEST(HostIndex, FindsWhatAScanFinds) {
  for_all([] {
    std::vector<Endpoint> endpoints(below(16));
    for (auto& endpoint : endpoints) endpoint = endpoint_for(any_host_pattern());
    const Policy policy = policy_of(std::move(endpoints));
    const auto host = one_of({"a", "b", "ab", "abb"}) + run_of({".a", ".b"}, 3) + ".test";
    std::vector<const Endpoint*> scanned;
    for (const auto& endpoint : policy.entries()[0].endpoints) {
      if (endpoint.fits_host(host)) scanned.push_back(&endpoint);
    }
    RC_ASSERT(std::ranges::is_permutation(policy.index().find(host), scanned));
  });
}

TEST(HostIndex, LooksAtNoEndpointForAnotherHost) {
  for (const auto* shape : {"h{}.a.test", "*.h{}.test", "**.h{}.test", "h{}-*.a.test",
                            "*-h{}.a.test", "h{}.*.test", "*.h{}.*.test"}) {
    std::vector<Endpoint> endpoints(200);
    for (std::size_t number = 0; number < endpoints.size(); ++number)
      endpoints[number] = endpoint_for(fmt::format(fmt::runtime(shape), number));
    const Policy policy = policy_of(std::move(endpoints));
    for (const auto& endpoint : policy.entries()[0].endpoints)
      ASSERT_EQ(policy.index().near(endpoint).size(), 1) << endpoint.host;
  }
}

TEST(Overlap, IsFoundExactlyWhenComparingEveryPairFindsIt) {
  for_all([] {
    std::vector<Endpoint> endpoints(2 + below(5));
    for (auto& endpoint : endpoints) {
      endpoint = endpoint_for(any_host_pattern(),
                              one_of({"", "**", "/a/**", "/ab", "/a?", "/*/b", "/a*b", "/b/**"}));
      if (below(4) == 3) endpoint.ports = {80};
      if (below(2) == 1) endpoint.enforcement = Enforcement::audit;
      endpoint.skip_tls = below(8) == 7;
    }
    const Policy policy = policy_of(std::move(endpoints));
    std::set<std::pair<const Endpoint*, const Endpoint*>> expected;
    for (const auto& a : policy.entries()[0].endpoints) {
      for (const auto& b : policy.entries()[0].endpoints) {
        const bool differ = a.skip_tls != b.skip_tls ||
                            (a.enforcement != b.enforcement && a.path.rank() == b.path.rank() &&
                             a.path.intersects(b.path));
        if (&a < &b && differ && a.ports == b.ports && share_a_host(a, b)) expected.emplace(&a, &b);
      }
    }
    const auto conflicts = find_conflicts(policy);
    RC_ASSERT(conflicts.empty() == expected.empty());
    for (const auto& conflict : conflicts)
      RC_ASSERT(expected.contains({conflict.earlier, conflict.later}));
  });
}

TEST(Admission, AnUnknownCallerFitsOnlyEntriesForEveryBinary) {
  Diagnostics diagnostics;
  const auto policy = parse_policy(R"(network_policies:
    open: {binaries: ["/**"], endpoints: [{host: open.test, port: 443}]}
    listed: {binaries: ["/usr/**"], endpoints: [{host: listed.test, port: 443}]})",
                                   diagnostics);
  ASSERT_TRUE(policy);
  EXPECT_TRUE(admit(*policy, {}, {"open.test", 443}));
  EXPECT_EQ(admit(*policy, {}, {"open.test", 80}).error().reason, Reason::host_not_allowed);
  EXPECT_EQ(admit(*policy, {}, {"listed.test", 443}).error().reason, Reason::identity_unknown);
  EXPECT_TRUE(admit(*policy, {.identity = Caller::Identity::unchecked}, {"listed.test", 443}));
}

}  // namespace
}  // namespace postern
