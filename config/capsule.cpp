#include "config/capsule.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <sys/resource.h>

#include "base/text.hpp"
#include "config/capsule_inference.hpp"
#include "config/read_confinement.hpp"
#include "config/sandbox.hpp"

namespace postern {
namespace {

// Murmur keeps these from every program, whatever the manifest says.
constexpr std::array always_stripped{
    "*_API_KEY",  "AWS_*",     "DOCKER_*",   "GITHUB_TOKEN",         "GH_TOKEN",
    "KUBECONFIG", "NPM_TOKEN", "PYPI_TOKEN", "CARGO_REGISTRY_TOKEN", "HUGGING_FACE_HUB_TOKEN"};

template <class Number>
void lower_to(std::optional<Number>& limit, Number value) {
  limit = std::min(limit.value_or(value), value);
}

class CapsuleReader {
 public:
  CapsuleReader(const Field& manifest, Settings& settings, Diagnostics& diagnostics)
      : manifest_(manifest),
        route_(read_capsule_inference(manifest, settings, diagnostics)),
        sandbox_(edit_sandbox_settings(settings)) {}

  Capsule read() {
    manifest_["name"].required_text();
    manifest_["version"].required_text();
    pass_over_all_but(manifest_, "name,version,description,capabilities,inference", "");
    pass_over_all_but(manifest_["inference"], "endpoint,api_key,model,driver", "inference.");
    const Field granted = manifest_["capabilities"];
    granted.expect_keys({"network", "filesystem", "shell", "harness", "containment", "resources",
                         "env", "spawn", "limits", "install", "plan", "peer_fetch", "state"});
    pass_over_all_but(granted, "network,filesystem,shell,harness,containment,resources",
                      "capabilities.");
    read_filesystem(granted["filesystem"]);
    read_shell(granted["shell"]);
    read_variables(granted["shell"]);
    read_harness(granted["harness"]);
    read_resources(granted["resources"]);
    read_containment(granted["containment"]);
    read_network(granted["network"]);
    capsule_.holds_secret = holds_literal_key(manifest_);
    return std::move(capsule_);
  }

  std::vector<std::string> not_applied;

 private:
  void pass_over_all_but(const Field& section, std::string_view applied,
                         const std::string& prefix) {
    for (const Field& member : section.members()) {
      if (!list_has(applied, member.key()))
        not_applied.push_back(prefix + std::string(member.key()));
    }
  }

  static std::filesystem::path subfolder(const Field& field) {
    const std::filesystem::path path = field.text().value_or("");
    if (path.is_absolute() || std::ranges::count(path, "..") > 0)
      field.error("expected a path inside the working folder, without '..'");
    return path;
  }

  static std::filesystem::path full_path(const Field& field) {
    const std::filesystem::path path = expand_home(field.required_text().value_or("/"));
    if (!path.is_absolute()) field.error("the path must start with '/' or '~/'");
    return path;
  }

  void add_program(const Field& field) {
    const auto name = field.required_text();
    if (name && contains(*name, "/")) field.error("expected a program's bare name, such as git");
    if (name) capsule_.programs.push_back(*name);
  }

  void read_filesystem(const Field& field) {
    field.expect_keys({"scope", "read_only", "workdir_exec"});
    capsule_.scope = subfolder(field["scope"]);
    for (const Field& item : field["read_only"].items())
      capsule_.read_only.push_back(subfolder(item));
    capsule_.runs_written_files = field["workdir_exec"].boolean().value_or(false);
  }

  void read_shell(const Field& field) {
    field.expect_keys(
        {"allow", "interpreter_runtime", "staged_runtime", "baseline_env", "strip_env"});
    if (field["allow"].is_list() && !field["allow"])
      field["allow"].error("name at least one program, or remove the key");
    for (const Field& item : field["allow"].items()) add_program(item);
    for (const Field& runtime : field["interpreter_runtime"].one_or_more()) {
      runtime.expect_keys({"binary", "dirs"});
      for (const Field& folder : runtime["dirs"].items()) {
        folder.expect_keys({"path", "list_dir"});
        capsule_.runtime_folders.push_back(full_path(folder["path"]));
        const std::string key = "capabilities.shell.interpreter_runtime.dirs.list_dir";
        if (folder["list_dir"].boolean() == false && std::ranges::count(not_applied, key) == 0)
          not_applied.push_back(key);
      }
    }
    for (const Field& runtime : field["staged_runtime"].one_or_more()) {
      runtime.expect_keys({"binary", "source_path", "pin"});
      capsule_.runtime_folders.push_back(full_path(runtime["source_path"]));
      is_sealed_ = true;
    }
  }

  void read_variables(const Field& shell) {
    auto& stripped = capsule_.stripped_variables;
    for (const char* pattern : always_stripped)
      stripped.any.push_back(*Glob::compile(pattern, Separator::none));
    for (const Field& item : shell["strip_env"].items()) {
      if (auto glob = item.required_text() ? item.glob(Separator::none) : std::nullopt)
        stripped.any.push_back(std::move(*glob));
    }
    for (const Field& item : shell["baseline_env"].items()) {
      const std::string name = item.required_text().value_or("_");
      if (!is_alnum_or(name, "_")) item.error("expected a variable's name");
      // The sandbox's own stand for the user's.
      if (!stripped.matches(name) && !list_has("HOME,PWD", name) &&
          !(route_ && route_->key_variable == name))
        sandbox_.env.push_back(name);
    }
  }

  void read_harness(const Field& field) {
    field.expect_keys({"paths"});
    for (const Field& item : field["paths"].items()) {
      item.expect_keys({"path", "access"});
      const bool writes =
          item["access"].keyword<bool>({{"read", false}, {"read-write", true}}).value_or(false);
      (writes ? sandbox_.write : sandbox_.read).push_back(full_path(item["path"]));
    }
  }

  void read_resources(const Field& field) {
    field.expect_keys({"max_processes", "max_open_files", "max_file_size_bytes", "cpu_seconds",
                       "memory_bytes", "cgroup_memory_bytes", "cgroup_pids_max",
                       "cgroup_cpu_percent", "cgroup_io_bytes_per_sec", "workdir_max_bytes"});
    const auto number = [&](std::string_view key, std::int64_t most = std::int64_t{1} << 60) {
      return std::optional<std::uint64_t>(field[key].integer(1, most));
    };
    ResourceLimits& limits = sandbox_.limits;
    for (const auto& [key, resource] : {std::pair("max_processes", RLIMIT_NPROC),
                                        {"max_open_files", RLIMIT_NOFILE},
                                        {"max_file_size_bytes", RLIMIT_FSIZE},
                                        {"cpu_seconds", RLIMIT_CPU},
                                        {"memory_bytes", RLIMIT_AS}}) {
      if (const auto value = number(key)) limits.per_process[resource] = *value;
    }
    limits.per_process[RLIMIT_CORE] = 0;
    if (const auto bytes = number("cgroup_memory_bytes")) lower_to(limits.memory, *bytes);
    if (const auto pids = number("cgroup_pids_max", 4'000'000)) lower_to(limits.pids, *pids);
    if (const auto percent = number("cgroup_cpu_percent", 409'600))
      lower_to(limits.cpus, static_cast<double>(*percent) / 100);
    if (number("cgroup_io_bytes_per_sec"))
      not_applied.emplace_back("capabilities.resources.cgroup_io_bytes_per_sec");
    capsule_.max_folder_bytes = number("workdir_max_bytes");
  }

  void read_containment(const Field& field) {
    const auto rank = field.keyword<int>({{"advisory", 0}, {"scoped", 1}, {"sealed", 2}});
    if (rank > 0 && capsule_.runs_written_files)
      field.error("with filesystem.workdir_exec, Murmur allows no class but advisory");
    is_sealed_ |= rank == 2;
  }

  // None if it needs no rule of the policy.
  std::optional<std::string> endpoint_for(const Field& item) {
    const auto text = item.required_text();
    if (!text) return std::nullopt;
    const auto url = Url::parse(*text);
    const auto place = url ? Authority::parse(url->authority, default_port(url->secure))
                           : Authority::parse(*text, 0);
    if (!place || (url && url->target != "/")) {
      item.error("expected https://HOST, HOST:PORT or HOST, with no path and no '*'");
      return std::nullopt;
    }
    std::vector<std::uint16_t> ports{place->port};
    if (place->port == 0) ports = {443, 80};
    if (route_ && route_->endpoint.host == place->host) std::erase(ports, route_->endpoint.port);
    if (is_loopback_host(place->host)) sandbox_.host_ports.insert(ports.begin(), ports.end());
    if (is_loopback_host(place->host) || ports.empty()) return std::nullopt;
    return fmt::format("{{host: {}, ports: [{}{}], tls: skip}},", json_string(place->host),
                       ports.front(), ports.size() > 1 ? ", 80" : "");
  }

  void read_network(const Field& field) {
    field.expect_keys({"allow", "unix_sockets"});
    capsule_.allows_unix_sockets = field["unix_sockets"].boolean().value_or(false);
    std::string endpoints;
    int line = 1;
    for (const Field& item : field["allow"].items()) {
      const auto endpoint = endpoint_for(item);
      for (; endpoint && line < item.source().line; ++line) endpoints += '\n';
      endpoints += endpoint.value_or("");
    }
    const std::string entry =
        endpoints.empty() ? "" : "capsule: {binaries: ['/**'], endpoints: [" + endpoints + "]}";
    capsule_.policy_text = fmt::format("{{{}network_policies: {{{}}}}}",
                                       is_sealed_ ? "containment: sealed, " : "", entry);
  }

  const Field& manifest_;
  std::optional<CapsuleRoute> route_;
  SandboxSettings& sandbox_;
  Capsule capsule_;
  bool is_sealed_ = false;
};

}  // namespace

void load_capsule(const std::filesystem::path& file, Settings& settings, Diagnostics& diagnostics) {
  const auto document = read_yaml_file(file, diagnostics);
  if (!document) return;
  const Field manifest(*document, diagnostics);
  if (!manifest.is_map())
    return manifest.error("expected a Murmur manifest, with name, version and capabilities");
  CapsuleReader reader(manifest, settings, diagnostics);
  const auto capsule = std::make_shared<Capsule>(reader.read());
  capsule->file = file;
  edit_sandbox_settings(settings).capsule = capsule;
  if (reader.not_applied.empty()) return;
  diagnostics.warn(source_named(file),
                   "these keys are for Murmur's own runtime, and are not applied: " +
                       printable(join(reader.not_applied, ", ")));
}

}  // namespace postern
