// The `sandbox` key: what `postern run` grants beside its defaults. A flag adds to its key's list.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace postern {

class Field;
struct Settings;

enum class BackendKind : std::uint8_t { native, docker, podman, vm };

// For the command and all that it starts, together.
struct ResourceLimits {
  std::optional<std::uint64_t> memory;  // In bytes.
  std::optional<std::uint64_t> pids;
  std::optional<double> cpus;
};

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
};

// The defaults, if nothing is configured.
const SandboxSettings& sandbox_settings(const Settings& settings);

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

}  // namespace postern
