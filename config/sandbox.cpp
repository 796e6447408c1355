#include "config/sandbox.hpp"

#include <charconv>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/field.hpp"
#include "config/settings.hpp"

namespace postern {
namespace {

using Ports = std::set<std::uint16_t>;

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

SandboxSettings& edit_sandbox_settings(Settings& settings) {
  const auto copy = std::make_shared<SandboxSettings>(sandbox_settings(settings));
  settings.sandbox = copy;
  return *copy;
}

void read_sandbox_read(const Field& field, Settings& settings) {
  add_paths(field, edit_sandbox_settings(settings).read);
}

void read_sandbox_write(const Field& field, Settings& settings) {
  add_paths(field, edit_sandbox_settings(settings).write);
}

void read_sandbox_env(const Field& field, Settings& settings) {
  SandboxSettings& sandbox = edit_sandbox_settings(settings);
  for (const auto& item : field.one_or_more()) {
    auto word = item.required_text();
    if (!word) continue;
    if (word->starts_with('=') || word->find('\0') != std::string::npos)
      item.error("expected NAME or NAME=VALUE");
    sandbox.env.push_back(std::move(*word));
  }
}

void read_sandbox_hide(const Field& field, Settings& settings) {
  SandboxSettings& sandbox = edit_sandbox_settings(settings);
  for (const auto& item : field.one_or_more()) {
    auto pattern = item.required_text();
    if (pattern && item.glob(Separator::slash)) sandbox.hide.push_back(std::move(*pattern));
  }
}

void read_sandbox_publish(const Field& field, Settings& settings) {
  SandboxSettings& sandbox = edit_sandbox_settings(settings);
  add_ports(field, sandbox.publish, sandbox.host_ports);
}

void read_sandbox_host_ports(const Field& field, Settings& settings) {
  SandboxSettings& sandbox = edit_sandbox_settings(settings);
  add_ports(field, sandbox.host_ports, sandbox.publish);
}

void read_sandbox_checkpoint(const Field& field, Settings& settings) {
  edit_sandbox_settings(settings).checkpoint = field.boolean().value_or(true);
}

void read_sandbox_backend(const Field& field, Settings& settings) {
  using enum BackendKind;
  edit_sandbox_settings(settings).backend =
      field
          .keyword<BackendKind>(
              {{"native", native}, {"docker", docker}, {"podman", podman}, {"vm", vm}})
          .value_or(native);
}

void read_sandbox_image(const Field& field, Settings& settings) {
  const std::string image = field.required_text().value_or("");
  // The engine would take it for a flag.
  if (image.starts_with('-') || !is_alnum_or(image, "._-/:@"))
    field.error("expected an image's name, such as my-agent or debian:13");
  edit_sandbox_settings(settings).image = image;
}

void read_sandbox_kernel(const Field& field, Settings& settings) {
  edit_sandbox_settings(settings).kernel = field.path().value_or("");
}

// Docker's 8g and Kubernetes's 8Gi mean 8GiB too.
void read_sandbox_memory(const Field& field, Settings& settings) {
  constexpr std::uint64_t least = 8 << 20;
  const auto bytes = field.quantity({{"", 1},
                                     {"B", 1},
                                     {"KiB", 1 << 10},
                                     {"Ki", 1 << 10},
                                     {"KB", 1 << 10},
                                     {"K", 1 << 10},
                                     {"MiB", 1 << 20},
                                     {"Mi", 1 << 20},
                                     {"MB", 1 << 20},
                                     {"M", 1 << 20},
                                     {"GiB", 1 << 30},
                                     {"Gi", 1 << 30},
                                     {"GB", 1 << 30},
                                     {"G", 1 << 30}},
                                    "a size such as 512MiB or 8GiB");
  if (bytes && *bytes < least)
    field.error("no command starts in less than 8MiB; is the unit missing?");
  edit_sandbox_settings(settings).limits.memory = bytes;
}

void read_sandbox_pids(const Field& field, Settings& settings) {
  edit_sandbox_settings(settings).limits.pids = field.integer(1, 4'000'000);
}

void read_sandbox_cpus(const Field& field, Settings& settings) {
  const auto text = field.text();
  if (!text) return;
  double cpus = 0;
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), cpus);
  if (*end != '\0' || !(cpus >= 0.01 && cpus <= 4096))
    field.error(fmt::format("expected a number of cores, such as 2 or 0.5, not '{:.60}'", *text));
  edit_sandbox_settings(settings).limits.cpus = cpus;
}

}  // namespace postern
