// Starts a sandbox, and serves it with a proxy until its command has ended.
#pragma once

#include "sandbox/native/plan.hpp"
#include "sandbox/native/port_watch.hpp"

namespace postern {

// A line of postern's own, on standard error.
void say(std::string_view message);

// Gives the command's wait status, and the ports that were used and not forwarded.
int serve_sandbox(const std::shared_ptr<const Snapshot>& snapshot, const confine::Plan& plan,
                  const confine::FileGuard& guard, const std::filesystem::path& control_dir,
                  const std::filesystem::path& proxy_log, confine::SeenPorts& seen);

}  // namespace postern
