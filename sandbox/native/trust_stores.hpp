// For the clients that read neither a variable nor the system's bundle: Java, and Chromium.
#pragma once

#include "sandbox/native/view.hpp"

namespace postern::confine {

// Under a home. Chromium takes the user's own roots from it.
constexpr std::string_view nss_folder = ".pki/nssdb";

// The `cacerts` files of the Java installations that the view shows, and that cannot be written.
std::set<fs::path> java_trust_stores(const View& view);
// These certificates as a keystore, with Java's usual password.
std::string to_java_keystore(std::string_view pem);

// Whether the host has NSS, without which it has no Chromium.
bool has_nss();
// Fills `folder` with a database that trusts the CA. It is made once, and then kept in `cache`.
// There must be no other thread. False if NSS could not make one.
bool copy_nss_database(std::string_view ca_pem, const fs::path& cache, const fs::path& folder);

}  // namespace postern::confine
