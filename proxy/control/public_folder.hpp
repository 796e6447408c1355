// A folder that any user may read and a container may mount: what one workload must trust, and its
// variables. No key is ever in it. Failures throw std::runtime_error.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "sandbox/environment.hpp"

namespace postern {

class PublicFolder {
 public:
  explicit PublicFolder(const std::filesystem::path& path);
  // The one that `serve --network` fills.
  static PublicFolder of_network(const std::filesystem::path& runtime_dir, std::string network);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path environment_file() const { return path_ / "env"; }

  void create() const;
  // `ca` is PEM. `seen_at` is the path at which the workload has this folder.
  void write_trust(const std::string& ca, const std::filesystem::path& seen_at) const;
  // Only the certificates, in a folder that has had write_trust().
  void renew_trust(const std::string& ca) const;
  void write_environment(const Environment& environment) const;
  void write_resolver(const IpAddress& address) const;

  // Nothing if it was never written.
  std::optional<Environment> environment() const;
  std::optional<IpAddress> resolver() const;

 private:
  std::filesystem::path path_;
};

}  // namespace postern
