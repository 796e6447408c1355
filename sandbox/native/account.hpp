// Who the command is, and what it may do.
#pragma once

#include <sys/types.h>

#include "policy/model.hpp"

namespace postern::confine {

struct Account {
  uid_t user = 0;
  gid_t group = 0;
  // Only root can make the command another user of the host. Otherwise these are its names inside
  // for the user who started it.
  bool is_other_user = false;
};

// Throws std::runtime_error.
Account account_for(const Confinement& confinement);

// From outside, for the first process of a new user namespace.
void map_account(pid_t process, const Account& account);

// Takes on the account, with no capability and no way to gain one.
void drop_privileges(const Account& account);

}  // namespace postern::confine
