#include "sandbox/container/engine.hpp"

#include <algorithm>
#include <cmath>
#include <csignal>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/process.hpp"
#include "base/text.hpp"
#include "sandbox/native/cgroup.hpp"
#include "sandbox/native/installation.hpp"

namespace postern::confine {
namespace {

constexpr int removal_timeout_ms = 30'000;
constexpr std::size_t max_complaint_bytes = 600;

// The engines read --mount as one line of CSV.
std::string csv_field(const std::string& text) {
  std::string field = "\"";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + "\"";
}

void add_limits(const ResourceLimits& given, std::vector<std::string>& words) {
  const ResourceLimits limits = with_own_processes(given, own_processes_in_container);
  if (limits.memory) words.push_back(fmt::format("--memory={}", *limits.memory));
  if (limits.memory) words.push_back(fmt::format("--memory-swap={}", *limits.memory));
  if (limits.pids) words.push_back(fmt::format("--pids-limit={}", *limits.pids));
  if (limits.cpus)
    words.push_back(fmt::format("--cpus={:.2f}", std::floor(*limits.cpus * 100 + 1e-6) / 100));
}

// The guest program starts with the right to make namespaces and mounts, which the engine's own
// filters would refuse. Nothing of the image's runs until that program has given up its rights and
// applied postern's filters, and so neither does a health check.
std::vector<std::string> engine_words(const SandboxSettings& settings,
                                      const std::vector<Volume>& volumes,
                                      const std::vector<std::string>& entry) {
  const bool is_podman = settings.backend == BackendKind::podman;
  std::vector<std::string> words{
      find_engine(settings.backend),
      "run",
      "--rm",
      "--pull=never",
      "--label=postern.sandbox",
      "--log-driver=none",
      "--no-healthcheck",
      "--network=none",
      "--uts=host",
      "--userns=host",
      "--user=0:0",
      "--workdir=/",
      "--cap-drop=ALL",
      "--security-opt=no-new-privileges",
      "--security-opt=seccomp=unconfined",
      "--security-opt=apparmor=unconfined",
      "--security-opt=label=disable",
      is_podman ? "--security-opt=unmask=ALL" : "--security-opt=systempaths=unconfined"};
  for (const char* name :
       {"SYS_ADMIN", "SETUID", "SETGID", "SETFCAP", "CHOWN", "FOWNER", "DAC_OVERRIDE"})
    words.push_back(fmt::format("--cap-add={}", name));
  add_limits(settings.limits, words);
  for (const Volume& volume : volumes) {
    words.push_back(volume.is_device ? "--device=" + volume.source.native()
                                     : fmt::format("--mount=type=bind,{},target={}{}",
                                                   csv_field("source=" + volume.source.native()),
                                                   volume.target.native(),
                                                   volume.is_writable ? "" : ",readonly"));
  }
  words.insert(words.end(), {"--entrypoint=" + entry.front(), settings.image});
  words.insert(words.end(), entry.begin() + 1, entry.end());
  return words;
}

}  // namespace

fs::path find_engine(BackendKind kind) {
  const bool is_podman = kind == BackendKind::podman;
  if (auto found = find_program(is_podman ? "podman" : "docker")) return std::move(*found);
  throw std::runtime_error(
      is_podman ? "podman is not on PATH: install the package podman"
                : "docker is not on PATH: install the package docker.io, or Docker Engine");
}

EngineRun::EngineRun(const SandboxSettings& settings, const std::vector<Volume>& volumes,
                     const std::vector<std::string>& entry, fs::path log)
    : name_(settings.backend == BackendKind::podman ? "podman" : "docker"),
      image_(settings.image),
      log_(std::move(log)) {
  std::signal(SIGCHLD, SIG_DFL);
  const Descriptor output =
      must_open(open(log_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), "make", log_);
  // It must outlive a postern that is killed, to remove the container.
  const auto words = engine_words(settings, volumes, entry);
  errno = spawn_detached(
      id_,
      {.program = words.front(), .words = words, .output = output.get(), .errors = output.get()});
  if (errno != 0) must(-1, "run", words.front());
  process_ = must_open(syscall(SYS_pidfd_open, id_, 0), "watch", name_);
}

EngineRun::~EngineRun() {
  pollfd end{process_.get(), POLLIN, 0};
  if (poll(&end, 1, removal_timeout_ms) > 0) waitpid(id_, nullptr, 0);
}

std::string EngineRun::failure() const {
  std::string said = read_whole(log_).value_or("");
  said.erase(0, said.size() - std::min(said.size(), max_complaint_bytes));
  if (contains(said, "No such image") || contains(said, "image not known"))
    return fmt::format("{0} has no image {1}: build it, or fetch it with '{0} pull {1}'", name_,
                       image_);
  std::ranges::replace(said, '\n', ' ');
  const bool is_about_limits = contains(said, "cgroup") || contains(said, "CFS");
  return fmt::format("{} did not start the container: {}{}", name_, trim(said),
                     is_about_limits ? fmt::format("; a limit takes its cgroup controller: {}",
                                                   how_to_enable_limits)
                                     : "");
}

}  // namespace postern::confine
