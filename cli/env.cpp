#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/containers.hpp"
#include "proxy/control/public_folder.hpp"
#include "proxy/server/open_ca.hpp"

namespace postern {
namespace {

enum class Format : std::uint8_t { shell, dotenv, docker };

Format format_of(const Arguments& arguments) {
  const auto word = arguments.one("--format").value_or("shell");
  if (iequals(word, "shell")) return Format::shell;
  if (iequals(word, "dotenv")) return Format::dotenv;
  if (iequals(word, "docker")) return Format::docker;
  throw std::runtime_error(fmt::format("--format is shell, dotenv or docker, not '{:.60}'", word));
}

// The shell splits $(postern env) into words and removes no quotes, so values travel in a file.
std::string docker_flags(const PublicFolder& folder) {
  const std::string path = folder.path();
  if (path.find_first_of(" \t\n*?[:,") != std::string::npos) {
    throw std::runtime_error(fmt::format(
        "'{}' cannot stand in a flag of `docker run`: use a folder with a plainer name", path));
  }
  const auto resolver = folder.resolver();
  return fmt::format("--volume={}:{}:ro,z --env-file={} {}--cap-drop=NET_RAW\n", path,
                     container_trust_folder, folder.environment_file().string(),
                     resolver ? "--dns=" + resolver->text() + " " : "");
}

std::string as_text(Format format, const Environment& environment) {
  return format == Format::shell ? to_shell(environment) : to_dotenv(environment);
}

std::string for_network(const Arguments& arguments, const std::string& network, Format format) {
  const auto folder = PublicFolder::of_network(runtime_dir(arguments), network);
  const auto environment = folder.environment();
  if (!environment) {
    throw std::runtime_error(
        fmt::format("there is nothing to read in {}: first run `sudo postern serve --network {}`",
                    folder.path().string(), network));
  }
  return format == Format::docker ? docker_flags(folder) : as_text(format, *environment);
}

std::string for_this_machine(const Snapshot& snapshot, const Workload& workload, Format format) {
  const Settings& settings = snapshot.settings;
  const bool is_container = format == Format::docker;
  const PublicFolder folder(settings.state_dir / "public" /
                            (is_container ? "container-" + workload.name : "host"));
  const std::filesystem::path seen_at = is_container ? container_trust_folder : folder.path();
  Environment environment = workload_environment(workload, seen_at);
  if (!settings.listen.explicit_proxy.empty()) {
    const auto proxy = proxy_environment(settings.listen.explicit_proxy.front());
    environment.insert(environment.end(), proxy.begin(), proxy.end());
  }
  folder.write_trust(open_issuer(settings)->trust(), seen_at);
  if (!is_container) return as_text(format, environment);
  folder.write_environment(environment);
  return docker_flags(folder);
}

// A sidecar's configuration names its policy by a path that exists only in its container.
Flags without_absent_policy(const Arguments& arguments) {
  Flags flags = arguments.flags;
  if (!arguments.has("--sidecar") || arguments.has("--policy")) return flags;
  Diagnostics ignored;
  const auto paths = load_settings(flags, ignored).policy;
  if (std::ranges::none_of(paths, [](const auto& one) { return std::filesystem::exists(one); }))
    flags.try_emplace("--no-policy");
  return flags;
}

int print_environment(const Arguments& arguments) {
  const Format format = format_of(arguments);
  if (const auto network = arguments.one("--network")) {
    if (arguments.has("--workload") || arguments.has("--sidecar"))
      throw std::runtime_error("--network goes without --workload and --sidecar");
    fmt::print("{}", for_network(arguments, *network, format));
    return exit_yes;
  }
  const auto snapshot = load_and_report(without_absent_policy(arguments));
  if (!snapshot) return exit_usage;
  const Workload& workload = chosen_workload(*snapshot, arguments);
  if (!arguments.has("--sidecar")) {
    fmt::print("{}", for_this_machine(*snapshot, workload, format));
  } else if (format == Format::docker) {
    throw std::runtime_error("--sidecar takes --format dotenv, whose output is for --env-file");
  } else {
    fmt::print("{}", as_text(format, workload_environment(workload, container_trust_folder)));
  }
  return exit_yes;
}

}  // namespace

Command env_command() {
  return {"env",
          "Print the variables that a workload needs",
          "docker run --network agents $(postern env --format docker --network agents) IMAGE",
          {{"--format", "FORMAT", "shell, dotenv, or docker for the flags of `docker run` [shell]"},
           {"--network", "NAME", "For a container on a network that `serve --network` serves"},
           {"--sidecar", "", "For a container beside `serve --sidecar`"},
           workload_option(),
           {"--listen", "ADDR", "The proxy to point the workload at, or 'off' [127.0.0.1:3128]"},
           config_option(),
           policy_option(),
           state_dir_option(),
           runtime_dir_option()},
          print_environment};
}

}  // namespace postern
