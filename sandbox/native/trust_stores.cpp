#include "sandbox/native/trust_stores.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include <boost/endian/conversion.hpp>
#include <dlfcn.h>
#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <sys/wait.h>

namespace postern::confine {
namespace {

// Each in DER.
std::vector<std::string> certificates_in(std::string_view pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  std::vector<std::string> certificates;
  unsigned char* bytes = nullptr;
  for (long size = 0; PEM_bytes_read_bio(&bytes, &size, nullptr, PEM_STRING_X509, input.get(),
                                         nullptr, nullptr) == 1;) {
    certificates.emplace_back(bytes, bytes + size);
    OPENSSL_free(bytes);
  }
  return certificates;
}

template <class Number>
void append_number(std::string& out, Number value) {
  boost::endian::native_to_big_inplace(value);
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class Length>
void append_sized(std::string& out, std::string_view bytes) {
  append_number(out, static_cast<Length>(bytes.size()));
  out += bytes;
}

// NSS is loaded only here, so that postern does not depend on it where no browser does.
bool make_nss_database(std::string certificate, const fs::path& folder) {
  struct Item {
    int type;
    char* data;
    unsigned size;
  };
  struct Trust {
    unsigned tls, email, code;
  };
  constexpr unsigned valid_and_trusted_ca = 1U << 3 | 1U << 4;
  void* library = dlopen("libnss3.so", RTLD_NOW);
  const auto call = [&]<class Result>(Result failure, const char* name, auto... arguments) {
    void* function = library == nullptr ? nullptr : dlsym(library, name);
    return function == nullptr
               ? failure
               : reinterpret_cast<Result (*)(decltype(arguments)...)>(function)(arguments...);
  };
  void* const none = nullptr;
  if (call(-1, "NSS_InitReadWrite", ("sql:" + folder.native()).c_str()) != 0) return false;
  void* slot = call(none, "PK11_GetInternalKeySlot");
  void* store = call(none, "CERT_GetDefaultCertDB");
  Item der{0, certificate.data(), static_cast<unsigned>(certificate.size())};
  void* root = call(none, "CERT_NewTempCertificate", store, &der, none, 0, 1);
  Trust trust{valid_and_trusted_ca, 0, 0};
  return slot != nullptr && root != nullptr && call(-1, "PK11_InitPin", slot, none, "") == 0 &&
         call(-1, "PK11_ImportCert", slot, root, 0UL, "postern", 0) == 0 &&
         call(-1, "CERT_ChangeCertTrust", store, root, &trust) == 0;
}

// It appears whole or not at all, since several sandboxes may start at once.
void keep_nss_database(const std::string& certificate, const fs::path& kept) {
  std::error_code error;
  fs::create_directories(kept.parent_path(), error);
  std::string draft = kept.native() + ".XXXXXX";
  if (mkdtemp(draft.data()) == nullptr) return;
  const pid_t maker = must(fork(), "start a process for NSS");
  if (maker == 0) _exit(make_nss_database(certificate, draft) ? 0 : 1);
  if (int status = -1; waitpid(maker, &status, 0) == maker && status == 0)
    fs::rename(draft, kept, error);
  fs::remove_all(draft, error);
}

// JKS, which every Java reads. OpenSSL 3.0 cannot mark the entries of a PKCS #12 file as trusted.
std::string to_java_keystore(std::string_view pem) {
  constexpr std::uint32_t magic = 0xfeed'feed;
  constexpr std::uint32_t version = 2;
  constexpr std::uint32_t trusted_certificate = 2;
  const auto certificates = certificates_in(pem);
  std::string store;
  for (const auto number : {magic, version, static_cast<std::uint32_t>(certificates.size())})
    append_number(store, number);
  for (std::size_t index = 0; index < certificates.size(); ++index) {
    append_number(store, trusted_certificate);
    append_sized<std::uint16_t>(store, fmt::format("root-{}", index));
    append_number(store, std::uint64_t{0});  // When it was added.
    append_sized<std::uint16_t>(store, "X.509");
    append_sized<std::uint32_t>(store, certificates[index]);
  }
  std::string digested;
  for (const char c : std::string_view("changeit"))
    append_number(digested, static_cast<std::uint16_t>(c));
  digested.append("Mighty Aphrodite").append(store);
  std::array<unsigned char, 20> digest{};
  EVP_Digest(digested.data(), digested.size(), digest.data(), nullptr, EVP_sha1(), nullptr);
  return store.append(digest.begin(), digest.end());
}

// Empty if NSS made none. `cache` keeps one for each CA, since making it takes a while.
NamedTexts nss_database_for(std::string_view ca_pem, const fs::path& cache) {
  const auto chain = certificates_in(ca_pem);
  if (chain.empty()) return {};
  const fs::path kept = cache / fmt::format("v1-{:016x}", std::hash<std::string>()(chain.front()));
  if (std::error_code error; !fs::exists(kept, error)) keep_nss_database(chain.front(), kept);
  NamedTexts files;
  for (const char* name : {"cert9.db", "key4.db"}) {
    auto text = read_whole(kept / name);
    if (!text) return {};
    files[name] = std::move(*text);
  }
  return files;
}

}  // namespace

bool has_nss() {
  return std::ranges::any_of(
      std::array{"lib/*-linux-gnu/libnss3.so", "lib64/libnss3.so", "lib/libnss3.so"},
      [](const char* pattern) { return !matching("/usr", pattern).empty(); });
}

TrustFiles trust_files_for(const Plan& plan, std::string_view ca_pem) {
  const std::string bundle = std::string(ca_pem) + read_whole(plan.system_roots).value_or("");
  TrustFiles files{{{trust_file::ca, std::string(ca_pem)},
                    {trust_file::apt, fmt::format("Acquire::https::CaInfo \"{}/{}\";\n", own_folder,
                                                  trust_file::bundle)},
                    {trust_file::bundle, bundle},
                    {java_keystore, to_java_keystore(bundle)}}};
  if (plan.nss_database.empty()) return files;
  files.nss = nss_database_for(ca_pem, plan.nss_cache);
  if (files.nss.empty())
    fmt::print(stderr,
               "postern: warning: NSS made no database, so Chromium will not trust the CA\n");
  return files;
}

}  // namespace postern::confine
