// The `sandbox` key: what `postern run` grants beside its defaults. A flag adds to its key's list.
#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace postern {

class Field;
struct Settings;

struct SandboxSettings {
  std::vector<std::filesystem::path> read;
  std::vector<std::filesystem::path> write;
  std::vector<std::string> env;        // NAME, or NAME=VALUE.
  std::vector<std::string> hide;       // Globs, as they were written.
  std::set<std::uint16_t> publish;     // The host's loopback port leads into the sandbox.
  std::set<std::uint16_t> host_ports;  // The sandbox's loopback port leads to the host's.
  bool checkpoint = true;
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

}  // namespace postern
