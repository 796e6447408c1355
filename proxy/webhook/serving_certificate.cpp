#include "proxy/webhook/serving_certificate.hpp"

#include <stdexcept>

#include <fmt/core.h>
#include <openssl/ssl.h>

#include "base/log.hpp"
#include "certs/pem.hpp"

namespace postern {

ServingCertificate::ServingCertificate(std::filesystem::path certificate, std::filesystem::path key)
    : certificate_(std::move(certificate)), key_(std::move(key)) {
  load();
}

void ServingCertificate::load() {
  tried_ = {Input::of(certificate_), Input::of(key_)};
  const auto chain = read_certificates(certificate_);
  const auto key = read_private_key(key_);
  Owned<SSL_CTX> context(SSL_CTX_new(TLS_server_method()));
  require_openssl(context != nullptr, "cannot set up TLS");
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  require_openssl(
      SSL_CTX_use_cert_and_key(context.get(), chain[0].get(), key.get(), nullptr, 1) == 1,
      fmt::format("{} is not the key of {}", key_.string(), certificate_.string()));
  for (std::size_t index = 1; index < chain.size(); ++index)
    require_openssl(SSL_CTX_add1_chain_cert(context.get(), chain[index].get()) == 1,
                    "cannot set up TLS");
  context_ = std::move(context);
}

Owned<SSL> ServingCertificate::new_session() {
  if (tried_ != std::vector{Input::of(certificate_), Input::of(key_)}) {
    try {
      load();
      log_info("the certificate is renewed");
    } catch (const std::runtime_error& error) {
      log_warning(fmt::format("the older certificate stays in use: {}", error.what()));
    }
  }
  Owned<SSL> session(SSL_new(context_.get()));
  require_openssl(session != nullptr, "cannot set up TLS");
  return session;
}

}  // namespace postern
