// TLS contexts, which all workers share, and the sessions made from them.
#pragma once

#include <filesystem>
#include <mutex>
#include <span>
#include <string>

#include "certs/ca.hpp"

namespace postern {

enum class Alpn : std::uint8_t { nothing, http1, http1_and_http2 };

// Towards workloads.
class TlsServer {
 public:
  // A `bridge` is presented with each leaf, before the CA's own intermediates.
  explicit TlsServer(const CertificateAuthority& ca, std::span<const Owned<X509>> bridge = {});
  // Presents `leaf`, and agrees on the latest version that both sides offer.
  Owned<SSL> new_session(X509& leaf, Alpn offer = Alpn::http1_and_http2) const;

 private:
  const CertificateAuthority& ca_;
  Owned<SSL_CTX> context_;
};

// Towards origins, which are always verified.
class TlsClient {
 public:
  // Trusts the system's roots, and those in `extra_roots`.
  explicit TlsClient(std::span<const std::filesystem::path> extra_roots);
  Owned<SSL> new_session(const std::string& host, Alpn offer) const;
  // It takes tens of milliseconds, which the first session pays unless this has been called.
  void load_system_roots() const;

 private:
  mutable std::once_flag has_system_roots_;
  Owned<SSL_CTX> context_;
};

bool negotiated_http2(const SSL& session);
// Why the handshake failed: what was wrong with the peer's certificate, or else OpenSSL's error.
std::string handshake_error(const SSL& session);

}  // namespace postern
