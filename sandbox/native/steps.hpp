// All that happens inside a sandbox before its command starts, in order.
#pragma once

#include "sandbox/environment.hpp"
#include "sandbox/native/account.hpp"
#include "sandbox/native/channel.hpp"
#include "sandbox/native/file_guard.hpp"
#include "sandbox/native/system_files.hpp"
#include "sandbox/native/view.hpp"

namespace postern::confine {

// As a shell has them, with 125 for postern's own failure.
enum Failure : std::uint8_t { own_failure = 125, cannot_execute = 126, not_found = 127 };

struct Plan {
  fs::path program;
  std::vector<std::string> words;
  Environment environment;
  Account account;
  View view;
  GuardRequest guard;
  fs::path system_roots;
  int landlock_abi = 0;  // 0 goes without.
  bool allows_tracing = false;
  SystemFiles system_files;
  fs::path nss_database;  // Inside. Empty for none.
  fs::path nss_cache;
  // On the host, for hints.
  fs::path user_home;
  std::vector<fs::path> secrets;
};

// For the first process of new user and PID namespaces.
[[noreturn]] void become_sandbox(const Plan& plan, const Channel& postern);

// Points a standard stream to /dev/null, so that only the command holds a pipe open.
void let_go_of(int stream);

}  // namespace postern::confine
