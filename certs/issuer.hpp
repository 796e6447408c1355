// What signs and presents leaves at one time: the CA, with those that it has lately replaced.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "certs/retired_cas.hpp"
#include "certs/tls.hpp"

namespace postern {

class Issuer {
 public:
  // It leaves out the retired CAs whose time is over. Throws std::runtime_error.
  Issuer(std::shared_ptr<const CertificateAuthority> ca, RetiredCas retired, WallTime now);

  const std::shared_ptr<const CertificateAuthority>& ca() const { return ca_; }
  const RetiredCas& retired() const { return retired_; }
  // The CA, or for a while the one before it.
  const CertificateAuthority& signer() const { return *signer_; }
  const TlsServer& tls() const { return *tls_; }
  // What workloads are to trust, in PEM: the CA's chain, then the retired ones.
  std::string trust() const;

 private:
  std::shared_ptr<const CertificateAuthority> ca_;
  RetiredCas retired_;
  std::shared_ptr<const CertificateAuthority> signer_ = ca_;
  std::unique_ptr<TlsServer> tls_;
};

}  // namespace postern
