// The environment variables that a workload needs. None of them is secret.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "config/snapshot.hpp"

namespace postern {

struct Variable {
  std::string name;
  std::string value;
};
using Environment = std::vector<Variable>;

// The files that the variables point to, all in one folder.
namespace trust_file {
constexpr std::string_view ca = "ca.crt";
constexpr std::string_view bundle = "bundle.pem";  // The CA and the system's roots.
constexpr std::string_view apt = "apt.conf";
constexpr std::string_view git = "gitconfig";  // Only beside a sidecar.
}  // namespace trust_file

// Where a container has that folder.
constexpr std::string_view container_trust_folder = "/etc/postern";

// The variables by which clients find those files.
Environment trust_environment(const std::filesystem::path& folder);
// What is needed by every way in. `trust_folder` is the path that the workload sees.
Environment workload_environment(const Workload& workload,
                                 const std::filesystem::path& trust_folder);
// What is needed as well where nothing redirects the workload to this listener.
Environment proxy_environment(const SocketAddress& listener);

// NAME=VALUE lines with no quoting, as `docker run --env-file` reads them.
std::string to_dotenv(const Environment& environment);
Environment from_dotenv(std::string_view text);
// Its GIT_CONFIG_ variables as a file that git can include.
std::string to_gitconfig(const Environment& environment);
// As one word for a POSIX shell.
std::string shell_quoted(std::string_view text);
// Commands for a POSIX shell to evaluate.
std::string to_shell(const Environment& environment);

}  // namespace postern
