// What a sandbox sees of the host's files. Planning it mounts nothing: mounts.cpp and landlock.cpp
// each enforce the same plan.
#pragma once

#include <cstdint>
#include <vector>

#include "sandbox/native/toolchains.hpp"

namespace postern::confine {

// Inside every sandbox.
constexpr std::string_view own_folder = "/run/postern";
constexpr std::string_view private_home = "/run/postern/home";

struct GrantedPath {
  enum class Kind : std::uint8_t {
    host,       // The host's file or folder.
    device,     // The same, and a device in it works.
    empty,      // A folder with nothing but the way to the places below it.
    scratch,    // A folder in memory.
    hidden,     // Stands in front of the host's file or folder.
    processes,  // The sandbox's own /proc.
    terminals,  // Its own /dev/pts.
  };
  enum class Access : std::uint8_t { none, list, read, write };

  Kind kind = Kind::host;
  Access access = Access::none;
  fs::path source;  // On the host, if that is another path.
  bool maps_code = true;
  bool is_optional = false;  // It is left out if it has gone by the time of the start.

  const fs::path& source_for(const fs::path& path) const { return source.empty() ? path : source; }
};

struct View {
  std::map<fs::path, GrantedPath> places;  // A folder comes before what is in it.
  Links links;                             // To be made, where the host's are not seen.
  // With `allow_exec`, the only files and folders whose programs may start.
  std::optional<std::vector<fs::path>> programs;
  fs::path working_folder;
  std::vector<std::string> warnings;

  // The nearest place at or above it.
  const std::pair<const fs::path, GrantedPath>& place_of(fs::path path) const;
  bool shows_host(const fs::path& path, GrantedPath::Access least) const;
};

struct ViewRequest {
  bool is_sealed = false;
  bool has_system = false;  // The system's folders, for want of a filesystem_policy.
  bool has_image = false;   // The system and its programs come from that, and not from the host.
  fs::path working_folder;
  fs::path user_home;
  fs::path kept_home;  // The host's folder for `private_home`. Empty for none.
  fs::path program;
  // Where an earlier sandbox could have made links: the project, and all that is writable.
  std::vector<fs::path> untrusted;
  Toolchains toolchains;
  std::vector<fs::path> read;
  std::vector<fs::path> write;
  std::optional<std::vector<fs::path>> allow_exec;
  // These hold whatever is granted.
  std::vector<fs::path> secret;
  std::vector<fs::path> unchangeable;
};

// Whether every sandbox has it.
bool is_standard_device(const fs::path& path);

// Throws std::runtime_error.
View plan_view(const ViewRequest& request);

}  // namespace postern::confine
