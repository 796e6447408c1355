#include "config/sandbox.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/field.hpp"
#include "config/settings.hpp"

namespace postern {
namespace {

using Ports = std::set<std::uint16_t>;

SandboxSettings& edit(Settings& settings) {
  const auto copy = std::make_shared<SandboxSettings>(sandbox_settings(settings));
  settings.sandbox = copy;
  return *copy;
}

void add_paths(const Field& field, std::vector<std::filesystem::path>& paths) {
  for (const auto& item : field.one_or_more()) {
    if (item.required_text()) paths.push_back(item.path().value_or(""));
  }
}

void add_ports(const Field& field, Ports& ports, const Ports& other_direction) {
  for (const auto& item : field.one_or_more()) {
    const auto port = item.required_text() ? item.integer(1, UINT16_MAX) : std::nullopt;
    if (!port) continue;
    if (other_direction.contains(static_cast<std::uint16_t>(*port)))
      item.error(fmt::format("port {} cannot be in both 'publish' and 'host_ports'", *port));
    ports.insert(static_cast<std::uint16_t>(*port));
  }
}

}  // namespace

const SandboxSettings& sandbox_settings(const Settings& settings) {
  static const SandboxSettings defaults;
  return settings.sandbox ? *settings.sandbox : defaults;
}

void read_sandbox_read(const Field& field, Settings& settings) {
  add_paths(field, edit(settings).read);
}

void read_sandbox_write(const Field& field, Settings& settings) {
  add_paths(field, edit(settings).write);
}

void read_sandbox_env(const Field& field, Settings& settings) {
  SandboxSettings& sandbox = edit(settings);
  for (const auto& item : field.one_or_more()) {
    auto word = item.required_text();
    if (!word) continue;
    if (word->starts_with('=') || word->find('\0') != std::string::npos)
      item.error("expected NAME or NAME=VALUE");
    sandbox.env.push_back(std::move(*word));
  }
}

void read_sandbox_hide(const Field& field, Settings& settings) {
  SandboxSettings& sandbox = edit(settings);
  for (const auto& item : field.one_or_more()) {
    auto pattern = item.required_text();
    if (pattern && item.glob(Separator::slash)) sandbox.hide.push_back(std::move(*pattern));
  }
}

void read_sandbox_publish(const Field& field, Settings& settings) {
  SandboxSettings& sandbox = edit(settings);
  add_ports(field, sandbox.publish, sandbox.host_ports);
}

void read_sandbox_host_ports(const Field& field, Settings& settings) {
  SandboxSettings& sandbox = edit(settings);
  add_ports(field, sandbox.host_ports, sandbox.publish);
}

void read_sandbox_checkpoint(const Field& field, Settings& settings) {
  edit(settings).checkpoint = field.boolean().value_or(true);
}

void read_sandbox_backend(const Field& field, Settings& settings) {
  using enum BackendKind;
  edit(settings).backend =
      field
          .keyword<BackendKind>(
              {{"native", native}, {"docker", docker}, {"podman", podman}, {"vm", vm}})
          .value_or(native);
}

void read_sandbox_image(const Field& field, Settings& settings) {
  edit(settings).image = field.required_text().value_or("");
}

void read_sandbox_kernel(const Field& field, Settings& settings) {
  edit(settings).kernel = field.path().value_or("");
}

}  // namespace postern
