// Keeps the refresh token that a server has issued in place of the configured one, in the state
// folder. Processes that share the folder take turns, since each such token works only once.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "config/secret.hpp"
#include "policy/refusal.hpp"

namespace postern {

class RefreshTokenFile {
 public:
  // `grant` tells this chain of tokens from others. Only its digest is stored.
  RefreshTokenFile(const std::filesystem::path& state_dir, std::string_view grant);
  RefreshTokenFile(const RefreshTokenFile&) = delete;
  RefreshTokenFile& operator=(const RefreshTokenFile&) = delete;
  ~RefreshTokenFile();

  // False while another holds the lock. A folder that cannot be written needs none.
  bool try_lock();

  // The token that has replaced `configured`, or an empty one.
  Result<Secret> read(const Secret& configured) const;
  // Throws std::system_error.
  void write(const Secret& configured, const Secret& token) const;
  void remove() const;

 private:
  std::filesystem::path path_;
  Descriptor lock_;
};

}  // namespace postern
