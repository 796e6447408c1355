#include <fmt/core.h>

#include "advisor/useless_rules.hpp"
#include "certs/ca.hpp"
#include "certs/pem.hpp"
#include "cli/command.hpp"

namespace postern {
namespace {

// The server would stop at these too.
bool certificates_load(const Settings& settings) {
  Diagnostics diagnostics;
  const auto attempt = [&](const std::filesystem::path& file, const auto& load) {
    try {
      load();
    } catch (const std::runtime_error& error) {
      diagnostics.error(source_named(file), error.what());
    }
  };
  if (const auto& ca = settings.ca)
    attempt(ca->cert, [&] { CertificateAuthority::load(ca->cert, ca->key, wall_time()); });
  for (const auto& file : settings.upstream.ca) attempt(file, [&] { read_certificates(file); });
  print_diagnostics(diagnostics);
  return diagnostics.errors() == 0;
}

int check(const Arguments& arguments) {
  Flags flags = arguments.flags;
  for (const auto& file : arguments.all("policies"))
    flags[std::filesystem::path(file).filename() == "murmur.yaml" ? "--capsule" : "--policy"]
        .push_back(file);
  flags = with_project_files(flags);
  if (flags.empty())
    throw std::runtime_error(
        "nothing to check: name a policy file, give --config, or start from a project's folder");
  Diagnostics diagnostics;
  diagnostics.be_strict();
  const auto snapshot = load_snapshot(flags, diagnostics);
  if (snapshot) warn_of_useless_rules(*snapshot, diagnostics);
  print_diagnostics(diagnostics, flags);
  if (!snapshot) return exit_usage;

  if (!certificates_load(snapshot->settings)) return exit_usage;

  std::size_t entries = 0;
  std::size_t endpoints = 0;
  for (const Workload& workload : snapshot->workloads) {
    entries += workload.policy->entries().size();
    for (const Entry& entry : workload.policy->entries()) endpoints += entry.endpoints.size();
  }
  fmt::print("ok: {} {}, {} endpoint{}\n", entries, entries == 1 ? "entry" : "entries", endpoints,
             endpoints == 1 ? "" : "s");
  return exit_yes;
}

}  // namespace

Command check_command() {
  return {
      "check",
      "Validate policies and the configuration, with the server's own loader",
      "postern check policy.yaml",
      {config_option(),
       policy_option(),
       routes_option(),
       capsule_option(),
       {"policies", "FILE", "Policy files or folders, checked as one policy", Option::Count::any}},
      check};
}

}  // namespace postern
