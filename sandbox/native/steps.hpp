// All that happens inside a sandbox before its command starts, in order.
#pragma once

#include <functional>

#include "sandbox/native/channel.hpp"
#include "sandbox/native/plan.hpp"

namespace postern::confine {

// As a shell has them, with 125 for postern's own failure.
enum Failure : std::uint8_t { own_failure = 125, cannot_execute = 126, not_found = 127 };

// Called inside, between build_root and enter_root, with the text of the note `trust`.
using AddFiles = std::function<void(std::string_view note)>;

struct FirstProcess {
  pid_t id;
  Channel channel;
};

// Copies this process, which must have one thread, into new user and PID namespaces.
FirstProcess start_first_process(const Plan& plan, const AddFiles& add_files);

// Points a standard stream to /dev/null, so that only the command holds a pipe open.
void let_go_of(int stream);

}  // namespace postern::confine
