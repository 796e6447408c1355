// The files under /etc that would mislead a program in the sandbox, and what it sees instead.
#pragma once

#include <map>

#include "config/snapshot.hpp"
#include "sandbox/native/account.hpp"
#include "sandbox/native/system.hpp"

namespace postern::confine {

using SystemFiles = std::map<fs::path, std::string>;

// What only the host knows. Of /etc/passwd and /etc/group that is the account's own line. `home` is
// the command's $HOME.
SystemFiles system_files_for(const Snapshot& snapshot, const Account& account,
                             std::string_view home);
// Adds what comes from this process's own /etc, which is the one that the sandbox will see.
void complete_system_files(SystemFiles& files);

}  // namespace postern::confine
