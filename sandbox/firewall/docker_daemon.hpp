// What the running Docker daemon was started with, which its API does not tell.
#pragma once

#include <string>
#include <vector>

namespace postern {

struct DockerDaemon {
  std::string config_file = "/etc/docker/daemon.json";
  std::vector<std::string> resolvers;  // Of `dns` in that file, or of --dns.
  // The file names resolvers, but the daemon may have started before it did.
  bool needs_restart = false;

  static DockerDaemon find();
};

}  // namespace postern
