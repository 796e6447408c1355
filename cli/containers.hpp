// What the commands for containers share.
#pragma once

#include <filesystem>

#include "cli/command.hpp"
#include "proxy/server/server.hpp"

namespace postern {

// Where `serve` publishes what containers mount.
Option runtime_dir_option();
std::filesystem::path runtime_dir(const Arguments& arguments);
Option containers_set_dns_option();

// `serve --sidecar`: listens on loopback, and publishes the CA's certificate.
void set_up_sidecar(const Server& server, const Settings& settings,
                    const std::filesystem::path& runtime_dir, Listeners& listeners);

}  // namespace postern
