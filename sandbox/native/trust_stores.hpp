// The CA in each form that clients read: PEM, Java's keystore, and the NSS database of Chromium.
#pragma once

#include "sandbox/native/plan.hpp"

namespace postern::confine {

constexpr std::string_view nss_folder = ".pki/nssdb";  // In the home.
constexpr std::string_view java_keystore = "cacerts";

using NamedTexts = std::map<fs::path, std::string>;

struct TrustFiles {
  NamedTexts own;  // For `own_folder`.
  NamedTexts nss;  // For the plan's `nss_database`.
};

bool has_nss();
TrustFiles trust_files_for(const Plan& plan, std::string_view ca_pem);

}  // namespace postern::confine
