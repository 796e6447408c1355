#include "certs/retired_cas.hpp"

#include <algorithm>
#include <array>

#include <boost/json/value.hpp>
#include <openssl/err.h>
#include <openssl/x509.h>

#include "base/files.hpp"
#include "base/json/write.hpp"
#include "certs/pem.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

constexpr int retired_cas_version = 1;
constexpr const char* retired_cas_file = "ca.retired.json";

std::string bridge_from(const CertificateAuthority& issuer, const CertificateAuthority& subject) {
  return to_pem(std::array{issuer.cross_sign(subject)}) + to_pem(issuer.chain());
}

}  // namespace

RetiredCas read_retired_cas(const fs::path& state_dir) {
  const auto text = read_whole(state_dir / retired_cas_file);
  if (!text) return {};
  const auto document = json::Document::parse(*text);
  const json::Value root = document ? document->root() : json::Value();
  if (root["version"].integer() != retired_cas_version) {
    throw std::runtime_error((state_dir / retired_cas_file).string() +
                             " is damaged, or from a newer postern; remove it to use the current "
                             "CA alone");
  }
  RetiredCas retired;
  for (const json::Value item : root["retired"].items()) {
    const auto time = [&](std::string_view key) {
      return WallTime(std::chrono::seconds(item[key].integer().value_or(0)));
    };
    const auto pem = [&](std::string_view key) { return std::string(item[key].text()); };
    retired.push_back(
        {time("since"), time("until"), pem("chain"), pem("successor"), pem("bridge"), pem("key")});
  }
  return retired;
}

void save_retired_cas(const RetiredCas& retired, const fs::path& state_dir) {
  if (retired.empty()) {
    fs::remove(state_dir / retired_cas_file);
    return;
  }
  boost::json::array items;
  for (const RetiredCa& one : retired) {
    items.push_back(boost::json::object{{"since", one.since.time_since_epoch().count()},
                                        {"until", one.until.time_since_epoch().count()},
                                        {"chain", one.chain},
                                        {"successor", one.successor},
                                        {"bridge", one.bridge},
                                        {"key", one.key}});
  }
  write_atomically(
      state_dir / retired_cas_file,
      json::serialize(boost::json::object{{"version", retired_cas_version}, {"retired", items}}),
      fs::perms(0600));
}

void retire_ca(RetiredCas& retired, const CertificateAuthority& old,
               const CertificateAuthority& successor, WallTime now, std::chrono::seconds overlap) {
  RetiredCa added{now, std::min(now + overlap, old.expiry()), to_pem(old.chain()),
                  to_pem(successor.chain())};
  const auto is_known = [&](const RetiredCa& one) {
    return one.chain == added.chain && one.successor == added.successor;
  };
  if (added.chain == added.successor || std::ranges::any_of(retired, is_known)) return;
  std::erase_if(retired, [&](const RetiredCa& one) {
    return one.chain == added.chain || one.chain == added.successor;
  });
  if (added.until <= now) return;
  // A client of two intermediates under one root needs no help.
  if (!is_same_issuer(*old.chain().back(), *successor.chain().back())) {
    if (old.may_cross_sign()) {
      added.bridge = bridge_from(old, successor);
    } else {
      added.key = to_pem(old.key());
      if (successor.may_cross_sign()) added.bridge = bridge_from(successor, old);
    }
  }
  retired.push_back(std::move(added));
}

bool is_same_issuer(const X509& one, const X509& other) {
  const bool is_same = X509_subject_name_cmp(&one, &other) == 0 &&
                       EVP_PKEY_eq(X509_get0_pubkey(&one), X509_get0_pubkey(&other)) == 1;
  ERR_clear_error();
  return is_same;
}

}  // namespace postern
