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

bool is_listening(const std::filesystem::path& state_dir);

// It was stopped, as by Ctrl-Z, and will find the question when it is resumed.
struct ServerSuspended : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Blocks, and gives `on_line` each line of text without its end. True for "ok". Throws
// std::runtime_error if no server answers.
bool ask_server(const std::filesystem::path& state_dir, std::string_view word,
                const std::function<void(std::string_view)>& on_line);

}  // namespace postern
