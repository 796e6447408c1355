#include "certs/issuer.hpp"

#include <utility>

#include "base/text.hpp"
#include "certs/pem.hpp"

namespace postern {
namespace {

constexpr const char* retired_ca_label = "a CA in ca.retired.json";

}  // namespace

Issuer::Issuer(std::shared_ptr<const CertificateAuthority> ca, RetiredCas retired, WallTime now)
    : ca_(std::move(ca)), retired_(std::move(retired)) {
  std::erase_if(retired_, [&](const RetiredCa& one) { return one.until <= now; });
  // OpenSSL tries only one path through what a server presents, so only one CA can be bridged.
  const RetiredCa* bridged = nullptr;
  for (const RetiredCa& one : retired_) {
    if (one.bridge.empty() && one.key.empty()) continue;
    if (is_same_issuer(*parse_certificates(one.successor, retired_ca_label).back(),
                       *ca_->chain().back()))
      bridged = &one;
  }
  std::vector<Owned<X509>> bridge;
  if (bridged != nullptr && !bridged->bridge.empty())
    bridge = parse_certificates(bridged->bridge, retired_ca_label);
  if (bridged != nullptr && !bridged->key.empty()) {
    signer_ = std::make_shared<const CertificateAuthority>(
        parse_certificates(bridged->chain, retired_ca_label),
        parse_private_key(bridged->key, retired_ca_label));
  }
  tls_ = std::make_unique<TlsServer>(*signer_, bridge);
}

std::string Issuer::trust() const {
  std::string pem = to_pem(ca_->chain());
  for (const RetiredCa& one : retired_) {
    const auto chain = parse_certificates(one.chain, retired_ca_label);
    for (const auto& link : chain) {
      if (const auto text = to_pem({&link, 1}); !contains(pem, text)) pem += text;
    }
  }
  return pem;
}

}  // namespace postern
