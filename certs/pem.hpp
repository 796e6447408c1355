// Certificates and keys in files. Failures throw std::runtime_error, naming the file.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "certs/openssl.hpp"

namespace postern {

// At least one.
std::vector<Owned<X509>> read_certificates(const std::filesystem::path& file);
Owned<EVP_PKEY> read_private_key(const std::filesystem::path& file);
// The same for text. `name` is what an error calls it.
std::vector<Owned<X509>> parse_certificates(std::string_view pem, const std::string& name);
Owned<EVP_PKEY> parse_private_key(std::string_view pem, const std::string& name);

std::string to_pem(std::span<const Owned<X509>> certificates);
std::string to_pem(const EVP_PKEY& key);

// The roots that this machine trusts, in PEM.
std::filesystem::path system_roots_file();
std::string system_roots_pem();

}  // namespace postern
