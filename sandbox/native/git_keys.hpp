// Which of git's keys may pass between the host and a sandbox. Both ways have an allow-list.
#pragma once

#include "sandbox/native/git_config.hpp"
#include "sandbox/native/guarded_files.hpp"

namespace postern::confine {

// Takes out of `changes`, and returns, those that a sandbox may not make to `file`, which held
// `before`: all that could run a program, and any that give a remote another URL.
GitConfig take_refused_changes(GitConfig& changes, const GitConfig& before, const fs::path& file,
                               const GuardScope& scope);

// Whether it starts no program and sends no push astray, whatever its value is.
bool is_routine_setting(std::string_view key, bool is_new_repository);
// That of a remote or a submodule.
bool names_url_of_repository(std::string_view key);

// Whether one of the user's own settings is of use in a sandbox, and holds no credential.
bool is_shared_setting(std::string_view key, std::string_view value);

// For a message.
std::string names_of(const GitConfig& keys);

}  // namespace postern::confine
