// The CAs that a rotation has replaced, for as long as workloads may still trust only them. They
// are kept in ca.retired.json in the state folder. Failures throw std::runtime_error.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "certs/ca.hpp"

namespace postern {

// The texts are PEM.
struct RetiredCa {
  WallTime since;
  WallTime until;
  std::string chain;
  std::string successor;  // The chain that replaced it.
  // A cross-certificate and its issuers, by which one leaf leads to both CAs. It may be empty.
  std::string bridge;
  // Only if this CA cannot vouch for its successor, and so goes on signing the leaves itself.
  std::string key;

  bool operator==(const RetiredCa&) const = default;
};
using RetiredCas = std::vector<RetiredCa>;  // The oldest first.

// Empty if there is no such file.
RetiredCas read_retired_cas(const std::filesystem::path& state_dir);
void save_retired_cas(const RetiredCas& retired, const std::filesystem::path& state_dir);

// Adds `old`, unless this rotation is among them already.
void retire_ca(RetiredCas& retired, const CertificateAuthority& old,
               const CertificateAuthority& successor, WallTime now, std::chrono::seconds overlap);
// Whether the two have one name and one key, so that each verifies what the other has signed.
bool is_same_issuer(const X509& one, const X509& other);

}  // namespace postern
