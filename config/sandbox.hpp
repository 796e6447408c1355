// The `sandbox` key: what `postern run` grants beside its defaults. A flag adds to its key's list.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "config/resource_limits.hpp"

namespace postern {

struct Capsule;
class Field;
struct Settings;

enum class BackendKind : std::uint8_t { native, docker, podman, vm };

struct SandboxSettings {
  std::vector<std::filesystem::path> read;
  std::vector<std::filesystem::path> write;
  std::vector<std::string> env;        // NAME, or NAME=VALUE.
  std::vector<std::string> hide;       // Globs, as they were written.
  std::set<std::uint16_t> publish;     // The host's loopback port leads into the sandbox.
  std::set<std::uint16_t> host_ports;  // The sandbox's loopback port leads to the host's.
  bool checkpoint = true;
  BackendKind backend = BackendKind::native;
  std::string image;             // For docker and podman.
  std::filesystem::path kernel;  // For vm. Empty for the host's.
  ResourceLimits limits;
  std::shared_ptr<const Capsule> capsule;  // Null without --capsule.

  bool has_image() const {
    return backend == BackendKind::docker || backend == BackendKind::podman;
  }
};

// The defaults, if nothing is configured.
const SandboxSettings& sandbox_settings(const Settings& settings);
SandboxSettings& edit_sandbox_settings(Settings& settings);

void read_sandbox_read(const Field& field, Settings& settings);
void read_sandbox_write(const Field& field, Settings& settings);
void read_sandbox_env(const Field& field, Settings& settings);
void read_sandbox_hide(const Field& field, Settings& settings);
void read_sandbox_publish(const Field& field, Settings& settings);
void read_sandbox_host_ports(const Field& field, Settings& settings);
void read_sandbox_checkpoint(const Field& field, Settings& settings);
void read_sandbox_backend(const Field& field, Settings& settings);
void read_sandbox_image(const Field& field, Settings& settings);
void read_sandbox_kernel(const Field& field, Settings& settings);
void read_sandbox_memory(const Field& field, Settings& settings);
void read_sandbox_pids(const Field& field, Settings& settings);
void read_sandbox_cpus(const Field& field, Settings& settings);

}  // namespace postern
