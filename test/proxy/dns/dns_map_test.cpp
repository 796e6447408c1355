#include "proxy/state/dns_map.hpp"

#include <fstream>

#include <gtest/gtest.h>
#include <unistd.h>

namespace postern {
namespace {

class DnsMapTest : public testing::Test {
 protected:
  ~DnsMapTest() override { std::filesystem::remove(file); }

  const std::filesystem::path file = testing::TempDir() + "dns.counter." + std::to_string(getpid());
  const DnsMap::Asker asker{IpAddress::parse("10.0.0.1").value_or(IpAddress{}), "default"};
};

TEST_F(DnsMapTest, ASourceGetsNewNamesEachMinuteAndLosesTheOneItUsedLongestAgo) {
  DnsMap map({.max_dns_names_per_source = 2}, file);
  const Deadline start = Clock::now();
  const auto used = map.address_for("used.test", asker, start).value_or(IpAddress{});
  const auto idle = map.address_for("idle.test", asker, start).value_or(IpAddress{});
  EXPECT_FALSE(map.address_for("new.test", asker, start + std::chrono::seconds(59)));
  EXPECT_EQ(map.name_of(used, asker), "used.test");

  EXPECT_TRUE(map.address_for("new.test", asker, start + std::chrono::seconds(60)));
  EXPECT_EQ(map.name_of(used, asker), "used.test");
  EXPECT_EQ(map.name_of(idle, asker), std::nullopt);
  EXPECT_EQ(map.size(), 2U);
}

TEST_F(DnsMapTest, TheRangeComesRoundWithoutItsSpecialAddresses) {
  const std::uint32_t near_the_end = 0xffff'fffe;
  std::ofstream(file).write(reinterpret_cast<const char*>(&near_the_end), sizeof near_the_end);
  DnsMap map({}, file);
  EXPECT_EQ(map.address_for("last.test", asker), IpAddress::parse("29.255.255.254"));
  EXPECT_EQ(map.address_for("first.test", asker), IpAddress::parse("28.0.0.1"));
}

TEST_F(DnsMapTest, ARangeThatIsRealIsPassedOver) {
  const std::uint32_t count = 5;
  std::ofstream(file).write(reinterpret_cast<const char*>(&count), sizeof count);
  DnsMap map({}, file);
  const IpRange real = IpRange::parse("28.0.0.0/8").value_or(IpRange{});
  const auto real_range = [&](const IpAddress& address) {
    return real.contains(address) ? std::optional(real) : std::nullopt;
  };
  EXPECT_EQ(map.address_for("a.test", {asker.source, "default", real_range}),
            IpAddress::parse("29.0.0.1"));
}

}  // namespace
}  // namespace postern
