#include "certs/tls.hpp"

#include <algorithm>

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "certs/pem.hpp"

namespace postern {
namespace {

constexpr std::string_view setup_failure = "cannot set up TLS";
constexpr long resumable_sessions = 1024;
constexpr std::string_view both_versions = "\x02h2\x08http/1.1";
constexpr std::string_view only_http1 = both_versions.substr(3);

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

// In the form that ALPN has on the wire, and ended by a NUL.
std::string_view versions_in(Alpn offer) {
  if (offer == Alpn::nothing) return "";
  return offer == Alpn::http1 ? only_http1 : both_versions;
}

Owned<SSL_CTX> new_context(const SSL_METHOD* method) {
  Owned<SSL_CTX> context(SSL_CTX_new(method));
  require_openssl(context != nullptr, setup_failure);
  if (SSL_CTX_get_min_proto_version(context.get()) < TLS1_2_VERSION) {
    SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  }
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  // An idle session holds no buffers.
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  return context;
}

int choose_version(SSL* session, const unsigned char** chosen, unsigned char* chosen_size,
                   const unsigned char* offered, unsigned offered_size, void* /*data*/) {
  const std::string_view ours = static_cast<const char*>(SSL_get_app_data(session));
  unsigned char* choice = nullptr;
  const int found =
      SSL_select_next_proto(&choice, chosen_size, bytes_of(ours),
                            static_cast<unsigned>(ours.size()), offered, offered_size);
  *chosen = choice;
  return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

}  // namespace

TlsServer::TlsServer(const CertificateAuthority& ca, std::span<const Owned<X509>> bridge)
    : ca_(ca), context_(new_context(TLS_server_method())) {
  SSL_CTX_set_alpn_select_cb(context_.get(), choose_version, nullptr);
  // A ticket only names a session that is kept here. Sealing the session into it would cost more
  // than resuming saves, under a key that lives as long as the process.
  SSL_CTX_set_options(context_.get(), SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(context_.get(), 1);
  SSL_CTX_sess_set_cache_size(context_.get(), resumable_sessions);
  for (const auto chain : {bridge, ca.chain()}) {
    for (const auto& link : chain) {
      const bool is_root = (X509_get_extension_flags(link.get()) & EXFLAG_SS) != 0;
      if (is_root || X509_up_ref(link.get()) != 1) continue;
      require_openssl(SSL_CTX_add_extra_chain_cert(context_.get(), link.get()) == 1, setup_failure);
    }
  }
}

Owned<SSL> TlsServer::new_session(X509& leaf, Alpn offer) const {
  Owned<SSL> session(SSL_new(context_.get()));
  require_openssl(
      session && SSL_use_cert_and_key(session.get(), &leaf, &ca_.leaf_key(), nullptr, 1) == 1,
      setup_failure);
  SSL_set_app_data(session.get(), versions_in(offer).data());
  SSL_set_accept_state(session.get());
  return session;
}

TlsClient::TlsClient(std::span<const std::filesystem::path> extra_roots)
    : context_(new_context(TLS_client_method())) {
  SSL_CTX_set_session_cache_mode(context_.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER, nullptr);
  X509_VERIFY_PARAM* checks = SSL_CTX_get0_param(context_.get());
  // RFC 9110, section 4.3.4: the common name is no identity. OpenSSL would fall back on it.
  X509_VERIFY_PARAM_set_hostflags(
      checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  // An operator may trust an intermediate without its root.
  X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN);
  for (const auto& file : extra_roots) {
    for (const auto& root : read_certificates(file)) {
      require_openssl(X509_STORE_add_cert(SSL_CTX_get_cert_store(context_.get()), root.get()) == 1,
                      setup_failure);
    }
  }
}

void TlsClient::load_system_roots() const {
  std::call_once(has_system_roots_, [this] {
    require_openssl(SSL_CTX_set_default_verify_dir(context_.get()) == 1, setup_failure);
    // A machine may have no roots at all.
    if (SSL_CTX_load_verify_file(context_.get(), system_roots_file().c_str()) != 1)
      ERR_clear_error();
  });
}

Owned<SSL> TlsClient::new_session(const std::string& host, Alpn offer) const {
  load_system_roots();
  Owned<SSL> session(SSL_new(context_.get()));
  const std::string_view versions = versions_in(offer);
  require_openssl(session && SSL_set_alpn_protos(session.get(), bytes_of(versions),
                                                 static_cast<unsigned>(versions.size())) == 0,
                  setup_failure);
  // RFC 6066, section 3: an address is never sent as the server's name.
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session.get()), host.c_str()) != 1) {
    require_openssl(SSL_set1_host(session.get(), host.c_str()) == 1 &&
                        SSL_set_tlsext_host_name(session.get(), host.c_str()) == 1,
                    setup_failure);
    // OpenSSL's wildcards do not match an underscore, as other clients' do. It does match a
    // wildcard with its own text.
    if (host.find('_') != std::string::npos && std::ranges::count(host, '.') >= 2) {
      const std::string wildcard = "*" + host.substr(host.find('.'));
      require_openssl(SSL_add1_host(session.get(), wildcard.c_str()) == 1, setup_failure);
    }
  }
  ERR_clear_error();
  SSL_set_connect_state(session.get());
  return session;
}

bool negotiated_http2(const SSL& session) {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(&session, &name, &size);
  return std::string_view(reinterpret_cast<const char*>(name), size) == "h2";
}

std::string handshake_error(const SSL& session) {
  const auto verdict = SSL_get_verify_result(&session);
  auto reason = take_openssl_error();
  return verdict == X509_V_OK ? reason : X509_verify_cert_error_string(verdict);
}

}  // namespace postern
