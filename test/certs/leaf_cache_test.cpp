#include "certs/leaf_cache.hpp"

#include <cstdlib>

#include <gtest/gtest.h>
#include <openssl/x509v3.h>

namespace postern {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;

constexpr WallTime start = std::chrono::sys_days(2030y / 1 / 1);

CertificateAuthority make_ca() {
  std::string folder = std::filesystem::temp_directory_path() / "postern-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot make a folder");
  auto ca = CertificateAuthority::open_or_create(folder, start);
  std::filesystem::remove_all(folder);
  return ca;
}

std::uint64_t serial_of(const X509& leaf) {
  std::uint64_t serial = 0;
  EXPECT_EQ(ASN1_INTEGER_get_uint64(&serial, X509_get0_serialNumber(&leaf)), 1);
  return serial;
}

class Leaves : public testing::Test {
 protected:
  // As a strict client whose clock shows `now`.
  bool accepts(X509& leaf, const std::string& host, WallTime now) const {
    const std::unique_ptr<X509_STORE, decltype(&X509_STORE_free)> roots(X509_STORE_new(),
                                                                        &X509_STORE_free);
    const std::unique_ptr<X509_STORE_CTX, decltype(&X509_STORE_CTX_free)> context(
        X509_STORE_CTX_new(), &X509_STORE_CTX_free);
    X509_STORE_add_cert(roots.get(), ca.chain().front().get());
    X509_STORE_CTX_init(context.get(), roots.get(), &leaf, nullptr);
    X509_VERIFY_PARAM* checks = X509_STORE_CTX_get0_param(context.get());
    X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_X509_STRICT);
    X509_VERIFY_PARAM_set_purpose(checks, X509_PURPOSE_SSL_SERVER);
    X509_VERIFY_PARAM_set_time(checks, now.time_since_epoch().count());
    if (X509_VERIFY_PARAM_set1_ip_asc(checks, host.c_str()) != 1)
      X509_VERIFY_PARAM_set1_host(checks, host.c_str(), 0);
    return X509_verify_cert(context.get()) == 1;
  }

  CertificateAuthority ca = make_ca();
  LeafCache cache{ca, 2};
};

TEST_F(Leaves, PassAStrictVerifierForTheirOwnHostOnly) {
  const std::string longer_than_a_common_name = std::string(63, 'a') + ".example.test";
  for (const auto& host :
       std::vector<std::string>{"a.test", "192.0.2.1", "2001:db8::1", longer_than_a_common_name}) {
    EXPECT_TRUE(accepts(cache.leaf_for(host, start), host, start)) << host;
    EXPECT_FALSE(accepts(cache.leaf_for(host, start), "other.test", start)) << host;
  }
  EXPECT_THROW(cache.leaf_for("a.test,DNS:b.test", start), std::runtime_error);
}

TEST_F(Leaves, SuitAClockThatIsBehindAndAClientThatCapsTheirSpan) {
  X509& leaf = cache.leaf_for("a.test", start);
  EXPECT_TRUE(accepts(leaf, "a.test", start - 30h));
  int span_days = 0;
  ASN1_TIME_diff(&span_days, nullptr, X509_get0_notBefore(&leaf), X509_get0_notAfter(&leaf));
  EXPECT_LT(span_days, 47);
}

TEST_F(Leaves, AreReusedAndThenRenewedLongBeforeTheyExpire) {
  const auto first = serial_of(cache.leaf_for("a.test", start));
  EXPECT_EQ(serial_of(cache.leaf_for("a.test", start + days(1))), first);
  for (WallTime now = start; now < start + days(100); now += days(1))
    EXPECT_TRUE(accepts(cache.leaf_for("a.test", now), "a.test", now + days(7)));
}

TEST_F(Leaves, FollowAClockThatJumps) {
  for (const WallTime now : {start, start + days(400), start + days(10)})
    EXPECT_TRUE(accepts(cache.leaf_for("a.test", now), "a.test", now));
}

TEST_F(Leaves, NeverOutliveTheCa) {
  const X509& leaf = cache.leaf_for("a.test", ca.expiry() - days(1));
  EXPECT_EQ(ASN1_TIME_compare(X509_get0_notAfter(&leaf), X509_get0_notAfter(ca.chain()[0].get())),
            0);
}

TEST_F(Leaves, MakeRoomByDroppingTheLeastRecentlyUsed) {
  const auto a = serial_of(cache.leaf_for("a.test", start));
  const auto b = serial_of(cache.leaf_for("b.test", start));
  cache.leaf_for("a.test", start);
  cache.leaf_for("c.test", start);
  EXPECT_EQ(cache.size(), 2);
  EXPECT_EQ(serial_of(cache.leaf_for("a.test", start)), a);
  EXPECT_NE(serial_of(cache.leaf_for("b.test", start)), b);
}

}  // namespace
}  // namespace postern
