#include "proxy/control/public_folder.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/files.hpp"
#include "certs/pem.hpp"
#include "sandbox/firewall/network.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view resolver_file = "resolver";

void write_public(const fs::path& file, std::string_view content) {
  write_atomically(file, content, fs::perms(0644));
}

}  // namespace

PublicFolder::PublicFolder(const fs::path& path) : path_(fs::absolute(path).lexically_normal()) {}

PublicFolder PublicFolder::of_network(const fs::path& runtime_dir, std::string network) {
  require_network_name(network);
  // A colon would end the path in a --volume flag.
  std::replace(network.begin(), network.end(), ':', '@');
  return PublicFolder(runtime_dir / network);
}

// Whatever the umask, which sudo may have made strict.
void PublicFolder::create() const {
  for (const fs::path& folder : {path_.parent_path(), path_}) {
    if (fs::create_directories(folder)) fs::permissions(folder, fs::perms(0755));
  }
}

void PublicFolder::renew_trust(const std::string& ca) const {
  write_public(path_ / trust_file::ca, ca);
  write_public(path_ / trust_file::bundle, ca + system_roots_pem());
}

void PublicFolder::write_trust(const std::string& ca, const fs::path& seen_at) const {
  create();
  renew_trust(ca);
  write_public(path_ / trust_file::apt, fmt::format("Acquire::https::CaInfo \"{}\";\n",
                                                    (seen_at / trust_file::bundle).string()));
}

void PublicFolder::write_environment(const Environment& environment) const {
  write_public(environment_file(), to_dotenv(environment));
}

void PublicFolder::write_resolver(const IpAddress& address) const {
  write_public(path_ / resolver_file, address.text());
}

std::optional<Environment> PublicFolder::environment() const {
  const auto text = read_whole(environment_file());
  return text ? std::optional(from_dotenv(*text)) : std::nullopt;
}

std::optional<IpAddress> PublicFolder::resolver() const {
  return IpAddress::parse(read_whole(path_ / resolver_file).value_or(""));
}

}  // namespace postern
