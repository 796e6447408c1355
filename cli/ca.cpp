#include <cerrno>
#include <cstdio>
#include <system_error>

#include <fmt/core.h>

#include "base/text.hpp"
#include "certs/pem.hpp"
#include "cli/command.hpp"
#include "proxy/server/open_ca.hpp"

namespace postern {
namespace {

void rotate_ca(const Settings& settings) {
  if (settings.ca) {
    throw std::runtime_error(
        fmt::format("this CA is your own: replace {} and {}, and run postern reload",
                    settings.ca->cert.string(), settings.ca->key.string()));
  }
  const WallTime now = wall_time();
  const auto next = CertificateAuthority::generate(now);
  RetiredCas retired = read_retired_cas(settings.state_dir);
  try {
    const auto& folder = settings.state_dir;
    retire_ca(retired, CertificateAuthority::load(folder / "ca.crt", folder / "ca.key", now), next,
              now, std::chrono::ceil<std::chrono::seconds>(settings.ca_overlap));
  } catch (const std::runtime_error& error) {
    fmt::print(stderr, "warning: there is no overlap with an old CA: {}\n",
               printable(error.what()));
  }
  save_retired_cas(retired, settings.state_dir);
  next.save_in(settings.state_dir);
  fmt::print(stderr, "There is a new CA. A running server takes it at the next postern reload.\n");
}

int print_ca(const Arguments& arguments) {
  Diagnostics diagnostics;
  const Settings settings = load_settings(arguments.flags, diagnostics);
  print_diagnostics(diagnostics);
  if (diagnostics.errors() > 0) return exit_usage;
  if (arguments.has("--rotate")) rotate_ca(settings);
  fmt::print("{}{}", open_issuer(settings)->trust(),
             arguments.has("--bundle") ? system_roots_pem() : "");
  if (std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write the certificate");
  return exit_yes;
}

}  // namespace

Command ca_command() {
  return {"ca",
          "Print the certificate that workloads must trust, creating the CA if need be",
          "postern ca --bundle > bundle.pem",
          {config_option(),
           state_dir_option(),
           {"--bundle", "", "Add the system's roots"},
           {"--rotate", "", "First replace postern's own CA with a new one"}},
          print_ca};
}

}  // namespace postern
