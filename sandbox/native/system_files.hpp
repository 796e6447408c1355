// The files under /etc that would mislead a program in the sandbox, and what it sees instead.
#pragma once

#include <map>

#include "config/snapshot.hpp"
#include "sandbox/native/account.hpp"
#include "sandbox/native/system.hpp"

namespace postern::confine {

using SystemFiles = std::map<fs::path, std::string>;

// `home` is the command's $HOME.
SystemFiles system_files_for(const Snapshot& snapshot, const Account& account,
                             std::string_view home);

}  // namespace postern::confine
