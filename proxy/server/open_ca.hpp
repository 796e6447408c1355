#pragma once

#include "certs/issuer.hpp"
#include "config/settings.hpp"

namespace postern {

// The operator's own, or else the one in the state folder.
inline CertificateAuthority open_ca(const Settings& settings) {
  return settings.ca ? CertificateAuthority::load(settings.ca->cert, settings.ca->key, wall_time())
                     : CertificateAuthority::open_or_create(settings.state_dir, wall_time());
}

// With the CAs that it has lately replaced.
inline std::shared_ptr<const Issuer> open_issuer(const Settings& settings) {
  return std::make_shared<const Issuer>(
      std::make_shared<const CertificateAuthority>(open_ca(settings)),
      read_retired_cas(settings.state_dir), wall_time());
}

}  // namespace postern
