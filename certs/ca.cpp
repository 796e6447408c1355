#include "certs/ca.hpp"

#include <algorithm>
#include <array>
#include <system_error>

#include <dirent.h>
#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/files.hpp"
#include "certs/pem.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;
constexpr std::string_view failure = "cannot make a certificate";

Owned<EVP_PKEY> generate_key() {
  Owned<EVP_PKEY> key(EVP_EC_gen("P-256"));
  require_openssl(key != nullptr, "cannot make a key");
  return key;
}

std::uint64_t random_number() {
  std::uint64_t number = 0;
  require_openssl(RAND_bytes(reinterpret_cast<unsigned char*>(&number), sizeof number) == 1,
                  failure);
  return number;
}

WallTime time_of(const ASN1_TIME* time) {
  std::tm parts{};
  require_openssl(ASN1_TIME_to_tm(time, &parts) == 1, "cannot read a certificate's dates");
  return WallTime(std::chrono::seconds(timegm(&parts)));
}

void add_name(X509& certificate, const char* field, const std::string& value) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(value.c_str());
  require_openssl(X509_NAME_add_entry_by_txt(X509_get_subject_name(&certificate), field,
                                             MBSTRING_ASC, bytes, -1, -1, 0) == 1,
                  failure);
}

Owned<X509> draft_certificate(const std::string& name, EVP_PKEY& key, WallTime from,
                              WallTime until) {
  Owned<X509> draft(X509_new());
  require_openssl(
      draft && X509_set_version(draft.get(), X509_VERSION_3) == 1 &&
          ASN1_INTEGER_set_uint64(X509_get_serialNumber(draft.get()), random_number() | 1) == 1 &&
          ASN1_TIME_set(X509_getm_notBefore(draft.get()), from.time_since_epoch().count()) !=
              nullptr &&
          ASN1_TIME_set(X509_getm_notAfter(draft.get()), until.time_since_epoch().count()) !=
              nullptr &&
          X509_set_pubkey(draft.get(), &key) == 1,
      failure);
  add_name(*draft, "O", "postern");
  if (name.size() <= ub_common_name) add_name(*draft, "CN", name);
  return draft;
}

void sign(X509& draft, X509& issuer, EVP_PKEY& issuer_key,
          std::initializer_list<std::pair<int, std::string>> extensions) {
  require_openssl(X509_set_issuer_name(&draft, X509_get_subject_name(&issuer)) == 1, failure);
  X509V3_CTX context{};
  X509V3_set_ctx(&context, &issuer, &draft, nullptr, nullptr, 0);
  for (const auto& [kind, value] : extensions) {
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str());
    const bool added = extension != nullptr && X509_add_ext(&draft, extension, -1) == 1;
    X509_EXTENSION_free(extension);
    require_openssl(added, failure);
  }
  const bool hashes_itself =
      EVP_PKEY_is_a(&issuer_key, "ED25519") == 1 || EVP_PKEY_is_a(&issuer_key, "ED448") == 1;
  require_openssl(X509_sign(&draft, &issuer_key, hashes_itself ? nullptr : EVP_sha256()) > 0,
                  failure);
}

// Strict verifiers want the key identifiers, the key usage and critical constraints. The path
// length leaves room for the cross-certificate of a rotation.
Owned<X509> make_root(EVP_PKEY& key, WallTime now) {
  auto root = draft_certificate(fmt::format("postern CA {:08x}", random_number() >> 32), key,
                                now - CertificateAuthority::backdating,
                                now + CertificateAuthority::own_lifetime);
  sign(*root, *root, key,
       {{NID_basic_constraints, "critical,CA:TRUE,pathlen:1"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid:always"}});
  return root;
}

bool is_address(const std::string& host) {
  ASN1_OCTET_STRING* address = a2i_IPADDRESS(host.c_str());
  const bool parsed = address != nullptr;
  ASN1_OCTET_STRING_free(address);
  return parsed;
}

auto lock_folder(const fs::path& state_dir) {
  std::error_code error;
  // Whatever the umask: anyone who can write here can swap the CA.
  if (fs::create_directories(state_dir, error)) {
    fs::permissions(state_dir, fs::perms::group_write | fs::perms::others_write,
                    fs::perm_options::remove, error);
  }
  std::unique_ptr<DIR, decltype(&closedir)> folder(opendir(state_dir.c_str()), &closedir);
  // Of two processes that start at once, one makes the CA and the other finds it.
  if (!folder || flock(dirfd(folder.get()), LOCK_EX) != 0) {
    throw std::system_error(error ? error : std::error_code(errno, std::generic_category()),
                            "cannot use the state folder " + state_dir.string());
  }
  return folder;
}

}  // namespace

WallTime wall_time() {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
}

CertificateAuthority::CertificateAuthority(std::vector<Owned<X509>> chain, Owned<EVP_PKEY> key)
    : chain_(std::move(chain)), key_(std::move(key)), leaf_key_(generate_key()) {
  for (const auto& link : chain_)
    expiry_ = std::min(expiry_, time_of(X509_get0_notAfter(link.get())));
}

CertificateAuthority CertificateAuthority::open_or_create(const fs::path& state_dir, WallTime now) {
  const fs::path cert = state_dir / "ca.crt";
  const fs::path key = state_dir / "ca.key";
  const auto folder = lock_folder(state_dir);
  // The certificate is written last, so a key without one is only a start that was cut short.
  if (!fs::exists(cert)) {
    for (const auto& file : {key, cert}) remove_drafts_of(file);
    if (!fs::exists(key)) write_atomically(key, to_pem(*generate_key()), fs::perms(0600));
    fsync(dirfd(folder.get()));
    const std::array root{make_root(*read_private_key(key), now)};
    write_atomically(cert, to_pem(root), fs::perms(0644));
  }
  return load(cert, key, now);
}

CertificateAuthority CertificateAuthority::load(const fs::path& cert, const fs::path& key,
                                                WallTime now) {
  auto chain = read_certificates(cert);
  auto private_key = read_private_key(key);
  const auto signer = std::find_if(chain.begin(), chain.end(), [&](const Owned<X509>& link) {
    return X509_check_private_key(link.get(), private_key.get()) == 1;
  });
  ERR_clear_error();
  if (signer == chain.end()) {
    throw std::runtime_error(
        fmt::format("{} is not the key of a certificate in {}", key.string(), cert.string()));
  }
  std::rotate(chain.begin(), signer, signer + 1);
  if (X509_check_ca(chain.front().get()) != 1) {
    throw std::runtime_error(cert.string() +
                             " cannot sign certificates: it needs CA:TRUE and keyCertSign");
  }
  if (time_of(X509_get0_notBefore(chain.front().get())) > now + backdating)
    throw std::runtime_error(cert.string() +
                             " is not valid yet; check it and this machine's clock");
  CertificateAuthority ca(std::move(chain), std::move(private_key));
  if (ca.expiry() <= now) {
    throw std::runtime_error(cert.string() +
                             " has expired; replace it, and have workloads trust the new one");
  }
  return ca;
}

CertificateAuthority CertificateAuthority::generate(WallTime now) {
  auto key = generate_key();
  std::vector<Owned<X509>> chain;
  chain.push_back(make_root(*key, now));
  return {std::move(chain), std::move(key)};
}

// A kill leaves the old pair, the new one, or a key alone. It never leaves a pair that does not
// fit.
void CertificateAuthority::save_in(const fs::path& state_dir) const {
  const auto folder = lock_folder(state_dir);
  const std::array<std::string, 2> names{"ca.key", "ca.crt"};
  write_atomically(state_dir / "ca.key.new", to_pem(*key_), fs::perms(0600));
  write_atomically(state_dir / "ca.crt.new", to_pem(chain_), fs::perms(0644));
  fs::remove(state_dir / "ca.crt");
  for (const auto& name : names) fs::rename(state_dir / (name + ".new"), state_dir / name);
  fsync(dirfd(folder.get()));
}

bool CertificateAuthority::may_cross_sign() const {
  long needed = 0;
  return std::ranges::all_of(chain_, [&](const Owned<X509>& link) {
    const long allowed = X509_get_pathlen(link.get());
    return ++needed <= allowed || allowed < 0;
  });
}

Owned<X509> CertificateAuthority::cross_sign(const CertificateAuthority& other) const {
  Owned<X509> copy(X509_dup(other.chain_.front().get()));
  require_openssl(
      copy && ASN1_INTEGER_set_uint64(X509_get_serialNumber(copy.get()), random_number() | 1) == 1,
      failure);
  // These speak of its own issuer.
  for (const int kind :
       {NID_authority_key_identifier, NID_info_access, NID_crl_distribution_points}) {
    if (const int place = X509_get_ext_by_NID(copy.get(), kind, -1); place >= 0)
      X509_EXTENSION_free(X509_delete_ext(copy.get(), place));
  }
  sign(*copy, *chain_.front(), *key_, {{NID_authority_key_identifier, "keyid,issuer"}});
  return copy;
}

Owned<X509> CertificateAuthority::mint(const std::string& host, WallTime now) const {
  // OpenSSL would read a comma as the start of another name.
  if (host.find(',') != std::string::npos) throw std::runtime_error("a host name holds a comma");
  auto leaf = draft_certificate(host, *leaf_key_, now - backdating,
                                std::min<WallTime>(now + leaf_lifetime, expiry_));
  sign(*leaf, *chain_.front(), *key_,
       {{NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid,issuer"},
        {NID_subject_alt_name, (is_address(host) ? "IP:" : "DNS:") + host}});
  return leaf;
}

}  // namespace postern
