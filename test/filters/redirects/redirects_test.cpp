// What needs a clock, or too many cases for a server.
#include <gtest/gtest.h>

#include "base/text.hpp"
#include "filters/redirects/mentions.hpp"
#include "proxy/state/redirect_table.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

TEST(Redirects, AHostIsFoundHoweverItIsEncoded) {
  const std::string host = "a.example.test";
  for (const std::string& text : std::initializer_list<std::string>{
           "/go?to=A.Example.TEST", "/go/%2561%252Eexample%252etest", "\\u0061.ex\\x61mple.test",
           "&#97;.ex&#x61;mple&#46;test", "%u0061.example.test", "a.exam%09ple.test",
           "\uff41\u3002example\u3002test", "a[.]example[.]test", "/x612e6578616d706c652e74657374",
           "/r/" + base64("//" + host), "/re/" + base64(base64("https://%61.example.test/"))})
    EXPECT_TRUE(mentions(text, host)) << text;
  EXPECT_FALSE(mentions("/example.test/a/@v/v1.0.0.zip User-Agent: Go-http-client/2.0", host));

  for (const char* text : {"?to=3227017994", "//0xc0.0x58.0x63.012/", "[::ffff:c058:630a]"})
    EXPECT_TRUE(mentions(text, "192.88.99.10")) << text;
  EXPECT_TRUE(mentions("?to=b%C3%BCcher.example.test", "xn--bcher-kva.example.test"));
}

TEST(Redirects, AReferenceIsResolvedAsClientsDo) {
  const Location base{{"a.test", 8443}, true, "/x/y?q"};
  const auto resolved = [&](std::string_view reference) {
    const auto found = base.resolve(reference);
    return found ? found->authority.text() + found->target : "none";
  };
  EXPECT_EQ(resolved("z?u=http://b"), "a.test:8443/x/z?u=http://b");
  EXPECT_EQ(resolved("?r"), "a.test:8443/x/y?r");
  EXPECT_EQ(resolved("../a b#c"), "a.test:8443/a%20b");
  EXPECT_EQ(resolved("//B.test"), "b.test:443/");
  EXPECT_EQ(resolved("HTTP://b.test?r"), "b.test:80/?r");
  for (const char* bad : {"", "ftp://b.test/", "https:b.test", "/\\b.test", "//u@b.test/"})
    EXPECT_EQ(resolved(bad), "none") << bad;
}

class RedirectsOfSources : public testing::Test {
 protected:
  void remember(const IpAddress& source, const std::string& key, std::size_t head_bytes = 0) {
    table.remember(
        source, {.start = {.head = std::string(head_bytes, 'x'), .expiry = now + 5min}, .key = key},
        now);
  }
  bool has(const IpAddress& source, const std::string& key, std::uint64_t call = 0) {
    return table.find(source, key, call, now) != nullptr;
  }

  RedirectTable table;
  Redirects::TimePoint now;
  const IpAddress one{{1}};
  const IpAddress other{{2}};
};

TEST_F(RedirectsOfSources, ExpireButForADownloadThatIsRunning) {
  remember(one, "a");
  table.hold(7, table.find(one, "a", 7, now));
  now += 5min - 1s;
  EXPECT_TRUE(has(one, "a"));
  EXPECT_FALSE(has(other, "a"));
  now += 1s;
  EXPECT_FALSE(has(one, "a"));
  EXPECT_TRUE(has(one, "a", 7));
  table.release(7);
  EXPECT_FALSE(has(one, "a", 7));
}

TEST_F(RedirectsOfSources, AreBoundedForEachSource) {
  remember(other, "kept");
  for (std::size_t n = 0; n <= RedirectTable::max_per_source; ++n) remember(one, std::to_string(n));
  EXPECT_FALSE(has(one, "0"));
  EXPECT_TRUE(has(one, "1"));
  for (const char* key : {"a", "b"}) remember(one, key, RedirectTable::max_bytes_per_source / 2);
  EXPECT_FALSE(has(one, "a"));
  EXPECT_TRUE(has(one, "b"));
  EXPECT_TRUE(has(other, "kept"));
}

}  // namespace
}  // namespace postern
