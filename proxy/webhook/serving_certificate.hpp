// A certificate and key in files, which may be renewed while they are in use.
#pragma once

#include <filesystem>
#include <vector>

#include "certs/openssl.hpp"
#include "config/input.hpp"

namespace postern {

class ServingCertificate {
 public:
  // Throws std::runtime_error.
  ServingCertificate(std::filesystem::path certificate, std::filesystem::path key);

  // With what the files hold now. While they are unusable, as between the writes of the two, with
  // the last pair that was good.
  Owned<SSL> new_session();

 private:
  void load();

  std::filesystem::path certificate_;
  std::filesystem::path key_;
  std::vector<Input> tried_;
  Owned<SSL_CTX> context_;
};

}  // namespace postern
