#include "sandbox/plan/plan.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "config/inference.hpp"
#include "config/sandbox.hpp"
#include "sandbox/native/landlock.hpp"
#include "sandbox/native/trust_stores.hpp"
#include "sandbox/placeholders.hpp"
#include "sandbox/plan/capsule_grants.hpp"
#include "sandbox/plan/image_grants.hpp"
#include "sandbox/plan/wasi.hpp"
#include "sandbox/project/exposed_secrets.hpp"

namespace postern {
namespace {

namespace fs = std::filesystem;

constexpr auto harmless_variables = std::to_array<std::string_view>(
    {"PATH", "TERM", "COLORTERM", "NO_COLOR", "COLUMNS", "LINES", "LANG", "LANGUAGE", "TZ", "USER",
     "LOGNAME", "SHELL", "EDITOR", "PAGER"});
// What the system's folders hold that only root may read.
constexpr std::array roots_own{"/etc/shadow",   "/etc/shadow-", "/etc/gshadow",
                               "/etc/gshadow-", "/etc/ssh",     "/etc/ssl/private"};

bool is_sealed(const Confinement& confinement, const RunRequest& run) {
  const bool must_be = confinement.containment == Containment::sealed;
  if (must_be && run.containment == Containment::scoped)
    throw std::runtime_error("the policy accepts no less than 'containment: sealed'");
  return must_be || run.containment == Containment::sealed;
}

// A path in the file that `init` wrote is relative to the project, since that file's own folder is
// hidden from every sandbox.
void add_configured(const std::vector<fs::path>& configured, const Project& project,
                    std::vector<fs::path>& paths) {
  const std::string own_folder = project.config_file().parent_path() / "";
  for (const fs::path& path : configured) {
    paths.push_back(path.native().starts_with(own_folder)
                        ? project.folder / path.native().substr(own_folder.size())
                        : fs::absolute(path));
  }
}

void grant_working_folder(const fs::path& folder, confine::ViewRequest& request) {
  const auto is_that_folder = [&](const fs::path& path) {
    std::error_code absent;
    return fs::equivalent(path, folder, absent);
  };
  if (confine::is_within(request.user_home, folder) &&
      std::ranges::none_of(request.write, is_that_folder)) {
    throw std::runtime_error(
        "the working folder holds your whole home, keys and all: start from a project's folder, or "
        "grant it with --write .");
  }
  request.write.push_back(folder);
}

// What is granted of an image goes into the plan, with the warnings.
confine::ViewRequest granted_by(const Confinement& confinement, const SandboxSettings& sandbox,
                                const RunRequest& run, confine::Plan& plan) {
  confine::ViewRequest request{
      .is_sealed = is_sealed(confinement, run) || sandbox.backend != BackendKind::native,
      .has_system = !confinement.include_workdir && confinement.read_only.empty() &&
                    confinement.read_write.empty(),
      .has_image = sandbox.has_image(),
      .working_folder = fs::current_path(),
      .user_home = user_home(),
      .program = run.program,
      .read = {confinement.read_only.begin(), confinement.read_only.end()},
      .write = {confinement.read_write.begin(), confinement.read_write.end()}};
  if (!confinement.allow_exec.empty())
    request.allow_exec.emplace(confinement.allow_exec.begin(), confinement.allow_exec.end());
  if (sandbox.capsule)
    add_capsule_grants(*sandbox.capsule, run.words.front(), request, plan.view.warnings);
  if (request.has_image) {
    plan.image = {request.has_system, take_image_paths(request.read, request),
                  take_image_paths(request.write, request)};
    if (request.allow_exec) plan.image.allow_exec = take_image_paths(*request.allow_exec, request);
  }
  add_configured(sandbox.read, run.project, request.read);
  add_configured(sandbox.write, run.project, request.write);
  if (confinement.include_workdir.value_or(request.has_system))
    grant_working_folder(sandbox.capsule ? scope_of(*sandbox.capsule) : request.working_folder,
                         request);
  return request;
}

void grant_wasi_module(const fs::path& module, confine::ViewRequest& request, confine::Plan& plan) {
  plan.own_files[wasmer_shim_name] = wasmer_shim();
  auto& folders = plan.wasi_folders.emplace();
  for (const auto* grants : {&request.read, &request.write, &plan.image.read, &plan.image.write}) {
    for (const fs::path& path : *grants) {
      if (std::error_code absent; fs::is_directory(path, absent))
        folders.push_back(fs::canonical(path));
    }
  }
  if (!confine::is_within_any(fs::canonical(module), folders))
    request.read.push_back(fs::absolute(module));
}

std::vector<fs::path> untrusted_folders(const confine::ViewRequest& request,
                                        const Project& project) {
  std::vector<fs::path> folders;
  if (!confine::is_within(request.user_home, project.folder)) folders.push_back(project.folder);
  for (const auto& path : request.write) {
    if (const auto found = confine::resolve(path)) folders.push_back(found->path);
  }
  return folders;
}

// The sandbox owns the home, so no link is followed, and whatever is in the way is left there.
bool make_in_home(const fs::path& home, const fs::path& folder, const confine::Account& account) {
  if (!confine::make_folders_without_links(folder)) return false;
  for (auto path = folder; account.is_other_user && path != home; path = path.parent_path()) {
    const Descriptor made(confine::open_without_links(path, O_PATH | O_DIRECTORY));
    if (fchownat(made.get(), "", account.user, account.group, AT_EMPTY_PATH) != 0) return false;
  }
  return true;
}

void add_home_files(const confine::ViewRequest& request, const confine::Account& account) {
  for (const auto& [name, text] : request.toolchains.home_files) {
    const fs::path path = request.kept_home / name;
    make_in_home(request.kept_home, path.parent_path(), account);
    const Descriptor file(
        confine::open_without_links(path, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK, 0644));
    if (std::string_view rest = text; file) write_all(file.get(), rest);
  }
}

// A folder in memory stands in front of the home's own database, which the sandbox could have
// changed. Nothing is made in the user's real home.
void add_nss_database(const confine::ViewRequest& request, confine::Plan& plan) {
  using Place = confine::GrantedPath;
  if (!confine::has_nss()) return;
  const bool is_private = !request.kept_home.empty();
  const fs::path on_host =
      (is_private ? request.kept_home : request.user_home) / confine::nss_folder;
  const fs::path inside =
      is_private ? fs::path(confine::private_home) / confine::nss_folder : on_host;
  const bool has_room =
      is_private ? make_in_home(request.kept_home, on_host, plan.account)
                 : plan.view.place_of(inside).second.kind == Place::Kind::empty ||
                       (plan.view.shows_host(inside, Place::Access::read) &&
                        Descriptor(confine::open_without_links(on_host, O_PATH | O_DIRECTORY)));
  if (!has_room) return;
  plan.view.places[inside] = {
      .kind = Place::Kind::scratch, .access = Place::Access::write, .maps_code = false};
  plan.nss_database = inside;
}

void keep_back_own_files(const Snapshot& snapshot, confine::ViewRequest& request) {
  const Settings& settings = snapshot.settings;
  std::ranges::copy(secret_sources(settings).files, std::back_inserter(request.secret));
  request.secret.insert(request.secret.end(),
                        {settings.state_dir, settings.audit_log, user_config_dir()});
  if (settings.ca) request.secret.push_back(settings.ca->key);
  // It may hold a key, or a proxy's password.
  if (const auto files = snapshot.flags.find("--config"); files != snapshot.flags.end())
    request.secret.insert(request.secret.end(), files->second.begin(), files->second.end());
  for (const Input& input : snapshot.inputs) request.unchangeable.push_back(input.path);
  std::ranges::copy(settings.upstream.ca, std::back_inserter(request.unchangeable));
  std::ranges::copy(secret_sources(settings).programs, std::back_inserter(request.unchangeable));
}

Environment environment_for(const Snapshot& snapshot, const confine::ViewRequest& request) {
  std::map<std::string, std::string, std::less<>> chosen;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto [name, value] = cut(*entry, '=');
    if (name.starts_with("LC_") || std::ranges::count(harmless_variables, name) > 0)
      chosen.emplace(name, value);
  }
  for (const auto& [name, value] : request.toolchains.variables) chosen[name] = value;
  const auto& capsule = sandbox_settings(snapshot.settings).capsule;
  std::erase_if(chosen, [&](const auto& variable) {
    const std::string& name = variable.first;
    // These name the host's programs and locales.
    const bool is_the_hosts =
        name.starts_with("LC_") || list_has("PATH,SHELL,EDITOR,PAGER,LANG,LANGUAGE", name);
    return (request.has_image && is_the_hosts) ||
           (capsule && capsule->stripped_variables.matches(name));
  });
  chosen["HOME"] = request.kept_home.empty() ? request.user_home : confine::private_home;
  chosen["PWD"] = request.working_folder;
  for (auto& [name, value] : workload_environment(snapshot.workloads.front(), confine::own_folder))
    chosen[name] = std::move(value);
  for (const auto& name : variables_without_value(snapshot.workloads.front())) chosen.erase(name);
  const auto secret = secret_sources(snapshot.settings).variables;
  for (const auto& word : sandbox_settings(snapshot.settings).env) {
    const std::string name(cut(word, '=').first);
    if (contains(word, "=")) {
      chosen[name] = cut(word, '=').second;
    } else if (std::ranges::count(secret, name) > 0) {
      throw std::runtime_error(
          fmt::format("passing on {} would give the sandbox a credential's secret; it has the "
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

void go_without_landlock(const confine::Plan& plan, confine::ViewRequest& request,
                         std::vector<std::string>& warnings) {
  if (plan.needs_landlock) throw std::runtime_error(std::string(confine::lacks_landlock));
  request.is_sealed = true;
  warnings.emplace_back(
      "this kernel has no Landlock, so it is dropped: only the sealed class's mounts guard the "
      "files");
}

void hand_home_to(const confine::Account& account, const fs::path& home) {
  for (const auto& path : {home, home / ".gitconfig"}) {
    if (lchown(path.c_str(), account.user, account.group) != 0 && errno != ENOENT)
      confine::must(-1, "give process.run_as_user", path);
  }
}

}  // namespace

bool allows_tracing(const Snapshot& snapshot) {
  const auto pins_content = [](const Entry& entry) {
    return std::ranges::any_of(entry.binaries, [](const auto& one) { return !one.sha256.empty(); });
  };
  const Policy& policy = *snapshot.workloads.front().policy;
  const auto& inference = snapshot.settings.inference;
  for (const auto& ceiling : snapshot.workloads.front().ceilings) {
    if (std::ranges::any_of(ceiling->entries(), pins_content)) return false;
  }
  return policy.confinement().allow_exec.empty() && !sandbox_settings(snapshot.settings).capsule &&
         std::ranges::none_of(policy.entries(), pins_content) &&
         !(inference && std::ranges::any_of(inference->gate->entries(), pins_content));
}

confine::Plan plan_sandbox(const Snapshot& snapshot, const RunRequest& run) {
  refuse_folders_as_streams();
  const Confinement& confinement = snapshot.workloads.front().policy->confinement();
  const SandboxSettings& sandbox = sandbox_settings(snapshot.settings);
  confine::Plan plan{.program = run.program,
                     .words = run.words,
                     .account = confine::account_for(confinement),
                     .limits = sandbox.limits,
                     .system_roots = run.system_roots,
                     .landlock_abi = confine::landlock_abi(),
                     .needs_landlock = !confinement.landlock_best_effort.value_or(false),
                     .nss_cache = snapshot.settings.state_dir / "nss",
                     .user_home = user_home(),
                     .has_image = sandbox.has_image()};
  auto request = granted_by(confinement, sandbox, run, plan);
  if (run.is_wasi) grant_wasi_module(run.words.front(), request, plan);
  plan.calls = {.tracing = allows_tracing(snapshot),
                .files_in_memory = !request.allow_exec,
                .unix_sockets = !sandbox.capsule || sandbox.capsule->allows_unix_sockets};
  std::vector<std::string> warnings = std::move(plan.view.warnings);
  if (plan.landlock_abi == 0) go_without_landlock(plan, request, warnings);
  if (request.has_system) request.kept_home = run.project.open_home(snapshot.settings.state_dir);
  request.untrusted = untrusted_folders(request, run.project);
  if (request.has_system && !request.has_image)
    request.toolchains = confine::find_toolchains(request.user_home, request.untrusted);
  add_home_files(request, plan.account);
  if (request.has_system && plan.account.is_other_user)
    hand_home_to(plan.account, request.kept_home);
  keep_back_own_files(snapshot, request);
  if (geteuid() == 0 && !plan.account.is_other_user) {
    request.secret.insert(request.secret.end(), roots_own.begin(), roots_own.end());
    warnings.emplace_back(
        "started by root, the command owns root's files wherever it is granted; set "
        "process.run_as_user");
  }
  plan.environment = environment_for(snapshot, request);
  plan.guard =
      confine::plan_guard(request, sandbox.hide, run.project.folder, snapshot.settings.state_dir);
  const auto home = std::ranges::find(plan.environment, "HOME", &Variable::name);
  plan.system_files = confine::system_files_for(snapshot, plan.account, home->value);
  if (!request.has_image) confine::complete_system_files(plan.system_files);
  plan.view = confine::plan_view(request);
  if (run.is_wasi && !request.has_image) launch_by(run.program, plan);
  add_nss_database(request, plan);
  // gdb writes to /proc/PID/mem. With root's id, a command could write to /proc/sys as well.
  if (plan.calls.tracing && (geteuid() != 0 || plan.account.is_other_user))
    plan.view.places["/proc"].access = confine::GrantedPath::Access::write;
  plan.secrets = request.secret;
  plan.untrusted = request.untrusted;
  std::ranges::move(warnings, std::back_inserter(plan.view.warnings));
  return plan;
}

}  // namespace postern
