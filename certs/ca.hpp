// The certificate authority that workloads trust. Failures throw std::runtime_error.
#pragma once

#include <chrono>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "certs/openssl.hpp"

namespace postern {

using WallTime = std::chrono::sys_seconds;
WallTime wall_time();

class CertificateAuthority {
 public:
  // A client's clock may be days behind, and some clients cap a certificate's whole span.
  static constexpr std::chrono::days backdating{3};
  static constexpr std::chrono::days leaf_lifetime{30};
  static constexpr std::chrono::days own_lifetime{3650};

  // Opens ca.crt and ca.key in the folder, making them on first use.
  static CertificateAuthority open_or_create(const std::filesystem::path& state_dir, WallTime now);
  // The operator's own. The file holds the signing certificate, and any that stand above it.
  static CertificateAuthority load(const std::filesystem::path& cert,
                                   const std::filesystem::path& key, WallTime now);
  // A new root, which is in no file yet.
  static CertificateAuthority generate(WallTime now);
  CertificateAuthority(std::vector<Owned<X509>> chain, Owned<EVP_PKEY> key);

  // Replaces ca.crt and ca.key in the folder.
  void save_in(const std::filesystem::path& state_dir) const;
  // Whether its path lengths leave room for another CA below it.
  bool may_cross_sign() const;
  // That CA's signing certificate, issued by this one instead.
  Owned<X509> cross_sign(const CertificateAuthority& other) const;

  // A server certificate for a name or address, over leaf_key(). It never outlives the CA.
  Owned<X509> mint(const std::string& host, WallTime now) const;

  const EVP_PKEY& key() const { return *key_; }
  EVP_PKEY& leaf_key() const { return *leaf_key_; }
  // The signing certificate first.
  std::span<const Owned<X509>> chain() const { return chain_; }
  WallTime expiry() const { return expiry_; }

 private:
  std::vector<Owned<X509>> chain_;
  Owned<EVP_PKEY> key_;
  Owned<EVP_PKEY> leaf_key_;  // One for all leaves; it never leaves memory.
  WallTime expiry_ = WallTime::max();
};

}  // namespace postern
