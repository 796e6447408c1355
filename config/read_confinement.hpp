// `filesystem_policy`, `landlock`, `process` and `containment`.
#pragma once

#include "config/field.hpp"
#include "config/load_settings.hpp"
#include "policy/model.hpp"

namespace postern {

// Adds one file's keys to those of the files before it.
void read_confinement(const Field& root, Confinement& confinement);

// Whether these are the flags of `postern run`.
inline bool confines_a_command(const Flags& flags) {
  return flags.contains("command") || flags.contains("--capsule");
}

// As text. Under `postern run`, without the warning that these keys are not enforced.
std::vector<std::string> lines_to_show(const Diagnostics& diagnostics, const Flags& flags);

// Replaces a leading `~/` with the user's home folder.
std::string expand_home(std::string path);

}  // namespace postern
