#include "certs/pem.hpp"

#include <algorithm>
#include <system_error>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <unistd.h>

#include "certs/root_bundles.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

Owned<BIO> open_file(const fs::path& file) {
  Owned<BIO> bio(BIO_new_file(file.c_str(), "re"));
  require_openssl(bio != nullptr, "cannot read " + file.string());
  return bio;
}

std::string contents_of(BIO* memory) {
  char* data = nullptr;
  const auto size = BIO_get_mem_data(memory, &data);
  return {data, static_cast<std::size_t>(size)};
}

// Without it, OpenSSL would ask for a passphrase on the terminal.
int no_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

Owned<BIO> open_text(std::string_view text) {
  return Owned<BIO>(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

std::vector<Owned<X509>> certificates_in(const Owned<BIO>& bio, const std::string& name) {
  std::vector<Owned<X509>> certificates;
  while (X509* next = PEM_read_bio_X509(bio.get(), nullptr, no_passphrase, nullptr))
    certificates.emplace_back(next);
  const bool at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  require_openssl(at_end && !certificates.empty(), name + " is not a file of PEM certificates");
  ERR_clear_error();
  return certificates;
}

Owned<EVP_PKEY> private_key_in(const Owned<BIO>& bio, const std::string& name) {
  Owned<EVP_PKEY> key(PEM_read_bio_PrivateKey(bio.get(), nullptr, no_passphrase, nullptr));
  require_openssl(key != nullptr, name + " is not an unencrypted PEM private key");
  return key;
}

}  // namespace

std::vector<Owned<X509>> read_certificates(const fs::path& file) {
  return certificates_in(open_file(file), file);
}

Owned<EVP_PKEY> read_private_key(const fs::path& file) {
  return private_key_in(open_file(file), file);
}

std::vector<Owned<X509>> parse_certificates(std::string_view pem, const std::string& name) {
  return certificates_in(open_text(pem), name);
}

Owned<EVP_PKEY> parse_private_key(std::string_view pem, const std::string& name) {
  return private_key_in(open_text(pem), name);
}

std::string to_pem(std::span<const Owned<X509>> certificates) {
  const Owned<BIO> memory(BIO_new(BIO_s_mem()));
  for (const auto& certificate : certificates) {
    require_openssl(PEM_write_bio_X509(memory.get(), certificate.get()) == 1,
                    "cannot write a certificate");
  }
  return contents_of(memory.get());
}

std::string to_pem(const EVP_PKEY& key) {
  const Owned<BIO> memory(BIO_new(BIO_s_mem()));
  require_openssl(
      PEM_write_bio_PrivateKey(memory.get(), &key, nullptr, nullptr, 0, nullptr, nullptr) == 1,
      "cannot write a key");
  return contents_of(memory.get());
}

fs::path system_roots_file() {
  const char* chosen = secure_getenv(X509_get_default_cert_file_env());
  if (chosen != nullptr) return chosen;
  // The archive's OpenSSL knows only where Debian has it.
  const auto exists = [](const char* path) { return access(path, F_OK) == 0; };
  const auto* usual = std::ranges::find_if(usual_root_bundles, exists);
  return exists(X509_get_default_cert_file()) || usual == usual_root_bundles.end()
             ? X509_get_default_cert_file()
             : *usual;
}

std::string system_roots_pem() { return to_pem(read_certificates(system_roots_file())); }

}  // namespace postern
