// All that a sandbox is granted. Each backend only enforces it.
#pragma once

#include <array>

#include "config/resource_limits.hpp"
#include "sandbox/environment.hpp"
#include "sandbox/native/account.hpp"
#include "sandbox/native/file_guard.hpp"
#include "sandbox/native/system_calls.hpp"
#include "sandbox/native/system_files.hpp"
#include "sandbox/native/view.hpp"

namespace postern::confine {

// Those paths of the policy that a container has from its image.
struct ImageGrants {
  bool is_whole = false;  // All of it is readable.
  std::vector<fs::path> read;
  std::vector<fs::path> write;
  std::vector<fs::path> allow_exec;  // A bare name is looked up on the image's PATH.
};

struct Plan {
  fs::path program;
  std::vector<std::string> words;  // As the user gave them.
  // For a WASI module: the folders that are opened to it, and the runtime's words, which stand in
  // for the first of `words`.
  std::optional<std::vector<fs::path>> wasi_folders;
  std::vector<std::string> launcher;
  Environment environment;
  Account account;
  View view;
  ImageGrants image;
  GuardRequest guard;
  ResourceLimits limits;
  fs::path system_roots;
  int landlock_abi = 0;  // 0 goes without.
  bool needs_landlock = true;
  AllowedCalls calls;
  SystemFiles system_files;
  std::map<fs::path, std::string> own_files;  // Beside those for trust, in `own_folder`.
  fs::path nss_database;                      // Inside. Empty for none.
  fs::path nss_cache;
  // The command's standard streams, if they are not this process's.
  std::optional<std::array<int, 3>> streams;
  bool takes_terminal = false;  // Nobody outside can lend it.
  // Where this sandbox or an earlier one could leave a program or a link.
  std::vector<fs::path> untrusted;
  // On the host, for hints.
  fs::path user_home;
  bool has_image = false;
  std::vector<fs::path> secrets;
};

}  // namespace postern::confine
