// control.sock in the state folder, which only its owner can open. A client sends one line: a
// command's word, and perhaps a space and its argument. The answer is a line with "ok" or "no",
// then lines of text until the connection ends.
#pragma once

#include <filesystem>
#include <functional>
#include <stdexcept>

#include "base/descriptor.hpp"

namespace postern {

// Replaces a socket that nobody listens on. Throws std::runtime_error.
Descriptor listen_for_control(const std::filesystem::path& state_dir);

// None if nobody listens. Blocking, unless `flags` has SOCK_NONBLOCK.
Descriptor connect_for_control(const std::filesystem::path& state_dir, int flags = 0);
bool is_listening(const std::filesystem::path& state_dir);

// The only line of a "no" from a server that is being taken over. The next one will answer.
constexpr std::string_view ask_again = "this server is being taken over; ask again";
// Begins the last line of a "no" to `reload`, if all but some workloads took their files.
constexpr std::string_view reloaded_in_part = "reloaded, except for ";

// It was stopped, as by Ctrl-Z, and will find the question when it is resumed.
struct ServerSuspended : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Blocks, and gives `on_line` each line of text without its end. True for "ok". Throws
// std::runtime_error if no server answers.
bool ask_server(const std::filesystem::path& state_dir, std::string_view word,
                const std::function<void(std::string_view)>& on_line);

}  // namespace postern
