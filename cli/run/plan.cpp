#include "cli/run/plan.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "certs/pem.hpp"
#include "config/read_confinement.hpp"
#include "sandbox/exposed_secrets.hpp"
#include "sandbox/native/landlock.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

constexpr auto harmless_variables = std::to_array<std::string_view>(
    {"PATH", "TERM", "COLORTERM", "NO_COLOR", "COLUMNS", "LINES", "LANG", "LANGUAGE", "TZ", "USER",
     "LOGNAME", "SHELL", "EDITOR", "PAGER"});
// What the system's folders hold that only root may read.
constexpr std::array roots_own{"/etc/shadow",   "/etc/shadow-", "/etc/gshadow",
                               "/etc/gshadow-", "/etc/ssh",     "/etc/ssl/private"};

bool is_sealed(const Confinement& confinement, const Arguments& arguments) {
  const auto word = arguments.one("--containment");
  const bool must_be = confinement.containment == Containment::sealed;
  if (!word || iequals(*word, "sealed")) return word || must_be;
  if (!iequals(*word, "scoped"))
    throw std::runtime_error(fmt::format("--containment is scoped or sealed, not '{:.60}'", *word));
  if (must_be) throw std::runtime_error("the policy accepts no less than 'containment: sealed'");
  return false;
}

std::vector<fs::path> paths_of(const std::vector<std::string>& listed,
                               const std::vector<std::string>& given = {}) {
  std::vector<fs::path> paths(listed.begin(), listed.end());
  for (const auto& path : given) {
    if (path.empty()) throw std::runtime_error("--read and --write need a path");
    paths.push_back(fs::absolute(expand_home(path)));
  }
  return paths;
}

confine::ViewRequest granted_by(const Confinement& confinement, const Arguments& arguments) {
  confine::ViewRequest request{.is_sealed = is_sealed(confinement, arguments),
                               .has_system = !confinement.include_workdir &&
                                             confinement.read_only.empty() &&
                                             confinement.read_write.empty(),
                               .working_folder = fs::current_path(),
                               .user_home = user_home(),
                               .read = paths_of(confinement.read_only, arguments.all("--read")),
                               .write = paths_of(confinement.read_write, arguments.all("--write")),
                               .allow_exec = paths_of(confinement.allow_exec)};
  if (!confinement.include_workdir.value_or(request.has_system)) return request;
  const auto is_working_folder = [&](const fs::path& path) {
    std::error_code absent;
    return fs::equivalent(path, request.working_folder, absent);
  };
  if (confine::is_within(request.user_home, request.working_folder) &&
      std::ranges::none_of(request.write, is_working_folder)) {
    throw std::runtime_error(
        "the working folder holds your whole home, keys and all: start from a project's folder, or "
        "grant it with --write .");
  }
  request.write.push_back(request.working_folder);
  return request;
}

void keep_back_own_files(const Snapshot& snapshot, confine::ViewRequest& request) {
  const Settings& settings = snapshot.settings;
  request.secret = secret_sources(settings).files;
  request.secret.insert(request.secret.end(),
                        {settings.state_dir, settings.audit_log, user_config_dir()});
  if (settings.ca) request.secret.push_back(settings.ca->key);
  // It may hold a key, or a proxy's password.
  for (const auto& file : Arguments{snapshot.flags}.all("--config"))
    request.secret.emplace_back(file);
  for (const Input& input : snapshot.inputs) request.unchangeable.push_back(input.path);
  std::ranges::copy(settings.upstream.ca, std::back_inserter(request.unchangeable));
  std::ranges::copy(secret_sources(settings).programs, std::back_inserter(request.unchangeable));
}

Environment environment_for(const Snapshot& snapshot, const Arguments& arguments,
                            const confine::ViewRequest& request) {
  std::map<std::string, std::string, std::less<>> chosen;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto [name, value] = cut(*entry, '=');
    if (name.starts_with("LC_") || std::ranges::count(harmless_variables, name) > 0)
      chosen.emplace(name, value);
  }
  chosen["HOME"] = request.kept_home.empty() ? request.user_home : confine::private_home;
  chosen["PWD"] = request.working_folder;
  for (auto& [name, value] : workload_environment(snapshot.workloads.front(), confine::own_folder))
    chosen[name] = std::move(value);
  const auto secret = secret_sources(snapshot.settings).variables;
  for (const auto& word : arguments.all("--env")) {
    const std::string name(cut(word, '=').first);
    if (name.empty()) throw std::runtime_error("--env takes NAME or NAME=VALUE");
    if (contains(word, "=")) {
      chosen[name] = cut(word, '=').second;
    } else if (std::ranges::count(secret, name) > 0) {
      throw std::runtime_error(
          fmt::format("--env {} would give the sandbox a credential's secret; it has the "
                      "credential's placeholder already",
                      name));
    } else if (const char* value = secure_getenv(name.c_str())) {
      chosen[name] = value;
    }
  }
  Environment environment;
  for (auto& [name, value] : chosen) environment.push_back({name, std::move(value)});
  return environment;
}

// Through one, the host's own mounts could be reached.
void refuse_folders_as_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    struct stat status{};
    if (fstat(stream, &status) == 0 && S_ISDIR(status.st_mode))
      throw std::runtime_error(
          "a standard stream is a folder, which would lead out of the sandbox");
  }
}

void hand_home_to(const confine::Account& account, const fs::path& home) {
  for (const auto& path : {home, home / ".gitconfig"}) {
    if (lchown(path.c_str(), account.user, account.group) != 0 && errno != ENOENT)
      confine::must(-1, "give process.run_as_user", path);
  }
}

}  // namespace

confine::Plan plan_sandbox(const Snapshot& snapshot, const Arguments& arguments,
                           const Project& project, const fs::path& program) {
  refuse_folders_as_streams();
  const Confinement& confinement = snapshot.workloads.front().policy->confinement();
  confine::Plan plan{.program = program,
                     .words = arguments.all("command"),
                     .account = confine::account_for(confinement),
                     .system_roots = system_roots_file(),
                     .landlock_abi = confine::landlock_abi()};
  auto request = granted_by(confinement, arguments);
  request.program = program;
  std::vector<std::string> warnings;
  if (plan.landlock_abi == 0) {
    if (!confinement.landlock_best_effort.value_or(false)) {
      throw std::runtime_error(
          "this kernel has no Landlock: it takes Linux 5.13, with 'landlock' in the boot parameter "
          "lsm=. To go without, set 'landlock: {compatibility: best_effort}' in the policy");
    }
    request.is_sealed = true;
    warnings.emplace_back(
        "this kernel has no Landlock, so it is dropped: only the sealed class's mounts guard the "
        "files");
  }
  if (request.has_system) request.kept_home = project.open_home(snapshot.settings.state_dir);
  if (request.has_system && plan.account.is_other_user)
    hand_home_to(plan.account, request.kept_home);
  keep_back_own_files(snapshot, request);
  if (geteuid() == 0 && !plan.account.is_other_user) {
    request.secret.insert(request.secret.end(), roots_own.begin(), roots_own.end());
    warnings.emplace_back(
        "started by root, the command owns root's files wherever it is granted; set "
        "process.run_as_user");
  }
  plan.environment = environment_for(snapshot, arguments, request);
  plan.view = confine::plan_view(request);
  std::ranges::move(warnings, std::back_inserter(plan.view.warnings));
  return plan;
}

}  // namespace postern
