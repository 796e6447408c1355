// What the commands for containers share.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>

#include "cli/command.hpp"
#include "proxy/server/server.hpp"

namespace postern {

// Where `serve` publishes what containers mount.
Option runtime_dir_option();
std::filesystem::path runtime_dir(const Arguments& arguments);
Option containers_set_dns_option();
std::optional<std::chrono::seconds> await_scrape(const Arguments& arguments);

// `serve --sidecar`: listens on loopback, and publishes the CA's certificate. In a pod, the
// admin listener is on the pod's address too.
void set_up_sidecar(const Server& server, const Snapshot& snapshot,
                    const std::filesystem::path& runtime_dir, Listeners& listeners);

}  // namespace postern
