#pragma once

#include <array>

namespace postern {

// Where distributions keep the system's root certificates.
constexpr std::array usual_root_bundles{"/etc/ssl/certs/ca-certificates.crt",
                                        "/etc/pki/tls/certs/ca-bundle.crt",
                                        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                                        "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

}  // namespace postern
